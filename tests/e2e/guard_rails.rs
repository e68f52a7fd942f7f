//! The guard rails as pure functions, whatever a policy says.

use swapwarden_core::base::api::{Assessment, Cause, Level, Limit};
use swapwarden_core::decide::config::{Eviction, Protect, protection};
use swapwarden_core::decide::decision::{Action, Verdict};
use swapwarden_core::decide::guard::{Candidate, Ledger, Refusal, Reply, next_write, verdict};
use swapwarden_core::node::kube::PodInfo;
use swapwarden_core::node::sample::Sample;

use crate::support::nodes::{node, pod};
use crate::support::{GIB, MIB};

/// Pods named for what they are: `offender`, `protected` and `empty` may be part of a name.
struct Scene {
    sample: Sample,
    rules: Eviction,
    ledger: Ledger,
    /// The policy's, in its assessment.
    extras: Vec<(String, f64)>,
}

impl Scene {
    fn new(names: &[&str]) -> Scene {
        let sample = node(8 * GIB, 0, names.iter().map(|name| pod(name, GIB, GIB, 0)).collect());
        Scene { sample, rules: Eviction::default(), ledger: Ledger::watching(), extras: Vec::new() }
    }

    fn verdict(&mut self, level: Level, now: f64) -> Verdict {
        self.sample.clock = now;
        self.ledger.observe(&self.sample, &self.rules);
        let assessment = Assessment {
            level,
            signal: "test".into(),
            cause: Cause::Pods,
            available_bytes: None,
            capacity_bytes: None,
            threshold_bytes: None,
            grace_remaining_seconds: 0.0,
            reason: "test".into(),
            terms: vec![],
            conditions: vec![],
            carry: vec![],
            extras: self.extras.clone(),
        };
        let candidates = self.sample.pods.iter().map(|pod| Candidate {
            pod: &pod.info,
            offender: pod.info.name.contains("offender"),
            protection: pod.info.name.contains("protected").then_some("test"),
            has_processes: Some(!pod.info.name.contains("empty")),
        });
        verdict(&assessment, &candidates.collect::<Vec<_>>(), &self.rules, &self.ledger, now, true)
    }

    /// Decides, acts with this reply from the API server, and tells what happened.
    fn round(&mut self, level: Level, now: f64, reply: Reply) -> String {
        match self.verdict(level, now).action {
            Action::Evict { victim } => {
                self.ledger.begin(&victim, now);
                self.ledger.answer(&victim.uid, reply, now);
                format!("{} {} {}s", victim.method.as_str(), victim.name, victim.grace_seconds)
            }
            Action::Hold { hold } => hold.as_str().into(),
            Action::Wait => "wait".into(),
            Action::None => "none".into(),
        }
    }

    fn hard(&mut self, now: f64) -> String {
        self.round(Level::Hard, now, Reply::Accepted)
    }
}

fn budget() -> Reply {
    Reply::Refused(Refusal::Budget("no".into()))
}

#[test]
fn only_an_offender_goes_in_place_of_one_that_cannot() {
    let mut scene = Scene::new(&["protected-offender", "empty-offender", "bystander", "offender", "last"]);
    let passed: Vec<_> =
        scene.verdict(Level::Hard, 0.0).passed_over.into_iter().map(|pod| pod.name).collect();
    assert_eq!(passed, ["protected-offender", "empty-offender", "bystander"]);
    assert_eq!(scene.hard(0.0), "evict offender 1s");
    assert_eq!(Scene::new(&["protected-offender", "bystander"]).hard(0.0), "protected");
}

#[test]
fn with_no_offender_only_the_first_unprotected_pod_goes_and_only_under_hard_pressure() {
    let mut scene = Scene::new(&["protected", "first", "second"]);
    assert_eq!(scene.round(Level::Soft, 0.0, Reply::Accepted), "no-offender");
    assert_eq!(scene.round(Level::Hard, 1.0, budget()), "evict first 1s");
    assert_eq!(scene.hard(2.0), "refused");
}

#[test]
fn a_budget_passes_on_to_another_offender_and_is_asked_again_later() {
    let mut scene = Scene::new(&["offender-1", "offender-2", "bystander"]);
    assert_eq!(scene.round(Level::Hard, 0.0, budget()), "evict offender-1 1s");
    assert_eq!(scene.round(Level::Hard, 1.0, budget()), "evict offender-2 1s");
    assert_eq!(scene.hard(2.0), "refused");
    assert_eq!(scene.hard(5.0), "evict offender-1 1s");
}

#[test]
fn bypassing_and_killing_need_the_operators_leave_and_hard_pressure() {
    for (reply, forced) in [
        (budget(), "delete offender 1s"),
        (Reply::Refused(Refusal::Unreachable("down".into())), "kill offender 1s"),
    ] {
        let mut scene = Scene::new(&["offender"]);
        scene.round(Level::Hard, 0.0, reply);
        assert_eq!(scene.hard(1.0), "refused");
        scene.rules = Eviction {
            bypass_budgets: Some(true),
            kill_when_api_unreachable: Some(true),
            ..Eviction::default()
        };
        assert_eq!(scene.round(Level::Soft, 2.0, Reply::Accepted), "refused");
        assert_eq!(scene.hard(3.0), forced);
    }
}

#[test]
fn one_goes_at_a_time_and_hard_pressure_hurries_it() {
    let mut scene = Scene::new(&["offender-1", "offender-2"]);
    scene.sample.pods[0].info.grace_seconds = 600;
    assert_eq!(scene.round(Level::Soft, 0.0, Reply::Accepted), "evict offender-1 30s");
    assert_eq!(scene.round(Level::Soft, 10.0, Reply::Accepted), "wait");
    assert_eq!(scene.hard(11.0), "evict offender-1 1s");
    assert_eq!(scene.hard(12.5), "wait");
    assert_eq!(scene.hard(13.0), "kill offender-1 1s");
    scene.sample.pods[0].counters.as_mut().unwrap().populated = Some(false);
    assert_eq!(scene.hard(15.0), "wait", "it measures again first");
    scene.sample.pods.remove(0);
    assert_eq!(scene.hard(16.0), "evict offender-2 1s");
}

#[test]
fn a_refusal_of_the_shorter_grace_takes_no_second_pod() {
    let mut scene = Scene::new(&["offender-1", "offender-2"]);
    scene.rules.max_grace_seconds = 600;
    scene.sample.pods[0].info.grace_seconds = 600;
    assert_eq!(scene.round(Level::Soft, 0.0, Reply::Accepted), "evict offender-1 600s");
    assert_eq!(scene.round(Level::Hard, 100.0, budget()), "evict offender-1 1s");
    assert_eq!([100.1, 102.0].map(|now| scene.hard(now)), ["wait", "kill offender-1 1s"]);
}

#[test]
fn a_new_agent_looks_first_and_an_evicted_pod_has_its_grace_only_while_the_memory_lasts() {
    let mut scene = Scene::new(&["offender"]);
    scene.ledger.started_at = Some(0.0);
    assert_eq!(scene.hard(0.5), "wait");
    scene.extras = vec![("seconds-left".into(), 2.0)];
    assert_eq!([0.6, 0.8].map(|now| scene.hard(now)), ["evict offender 1s", "wait"]);
    scene.extras[0].1 = 0.9;
    assert_eq!(scene.hard(1.0), "kill offender 1s");
}

#[test]
fn the_usual_time_of_a_hard_eviction_is_learned() {
    let mut scene = Scene::new(&["offender-1", "offender-2", "offender-3", "offender-4"]);
    for (level, began, took) in [
        (Level::Hard, 0.0, 3.0),
        (Level::Soft, 20.0, 25.0),
        (Level::Hard, 60.0, 9.0),
        (Level::Hard, 80.0, 1.0),
    ] {
        scene.round(level, began, Reply::Accepted);
        scene.sample.pods.remove(0);
        scene.verdict(Level::None, began + took);
    }
    assert_eq!(scene.ledger.eviction_seconds(), Some(3.0));
}

#[test]
fn a_slow_answer_does_not_put_off_the_kill() {
    let mut scene = Scene::new(&["offender"]);
    let victim = scene.verdict(Level::Hard, 0.0).victim().unwrap().clone();
    scene.ledger.begin(&victim, 0.0);
    scene.ledger.answer(&victim.uid, Reply::Accepted, 1.5);
    assert_eq!([1.5, 2.0].map(|now| scene.hard(now)), ["wait", "kill offender 1s"]);
}

#[test]
fn a_pod_that_outlives_a_soft_eviction_is_killed_once_the_pressure_is_hard() {
    let mut scene = Scene::new(&["offender", "bystander"]);
    assert_eq!(scene.round(Level::Soft, 0.0, Reply::Accepted), "evict offender 30s");
    assert_eq!(scene.round(Level::Soft, 46.0, Reply::Accepted), "refused");
    assert_eq!([47.0, 50.0, 63.0].map(|now| scene.hard(now)), ["kill offender 1s", "wait", "refused"]);
}

#[test]
fn a_memory_volume_is_awaited_after_the_processes_have_gone() {
    let mut scene = Scene::new(&["offender-1", "offender-2"]);
    scene.hard(0.0);
    let counters = scene.sample.pods[0].counters.as_mut().unwrap();
    (counters.populated, counters.shmem) = (Some(false), Some(GIB));
    assert_eq!([0.5, 2.0, 5.0].map(|now| scene.hard(now)), ["wait", "kill offender-1 1s", "wait"]);
    assert_eq!(scene.ledger.released_at, None);
}

#[test]
fn a_terminating_offender_gets_no_longer_than_any_other() {
    let mut scene = Scene::new(&["offender"]);
    (scene.sample.pods[0].info.terminating, scene.sample.pods[0].info.grace_seconds) = (true, 3600);
    assert_eq!(scene.round(Level::Soft, 0.0, Reply::Accepted), "evict offender 30s");
}

#[test]
fn a_webhooks_denial_is_never_bypassed_and_shields_no_other_offender() {
    let mut scene = Scene::new(&["offender-1", "offender-2"]);
    scene.rules.bypass_budgets = Some(true);
    scene.round(Level::Hard, 0.0, Reply::Refused(Refusal::Denied("no".into())));
    assert_eq!(scene.hard(1.0), "evict offender-2 1s");
}

#[test]
fn a_killed_container_that_restarts_has_released_its_memory() {
    let mut scene = Scene::new(&["offender"]);
    scene.hard(0.0);
    assert_eq!(scene.hard(3.0), "kill offender 1s");
    scene.sample.pods[0] = pod("offender", GIB, MIB, 0);
    scene.sample.pods[0].counters.as_mut().unwrap().shmem = Some(0);
    scene.verdict(Level::None, 4.0);
    assert_eq!((scene.ledger.in_flight, scene.ledger.released_at), (None, Some(4.0)));
}

#[test]
fn a_migration_is_awaited_for_a_bounded_time_and_never_bypassed() {
    let mut scene = Scene::new(&["offender-vm", "offender-2"]);
    scene.rules.bypass_budgets = Some(true);
    scene.round(Level::Hard, 0.0, Reply::Migrating);
    assert_eq!(scene.hard(299.0), "wait");
    assert_eq!(scene.hard(301.0), "evict offender-2 1s");
}

#[test]
fn evictions_in_a_minute_are_capped() {
    let mut scene = Scene::new(&["offender-1", "offender-2"]);
    scene.rules.max_per_minute = 1;
    scene.hard(0.0);
    scene.sample.pods.remove(0);
    assert_eq!([1.0, 30.0, 60.0].map(|now| scene.hard(now)), ["wait", "rate-limited", "evict offender-2 1s"]);
}

#[test]
fn a_tenant_cannot_shield_itself() {
    let daemon = |namespace: &str| PodInfo {
        namespace: namespace.into(),
        owner_kind: Some("DaemonSet".into()),
        uid: "u".into(),
        ..PodInfo::default()
    };
    let default = Protect::default();
    assert!(protection(&daemon("kube-system"), &default).is_some());
    assert!(protection(&daemon("tenant"), &default).is_none());
    assert!(
        protection(&daemon("tenant"), &Protect { agent_uid: Some("u".into()), ..default.clone() }).is_some()
    );
    let listed = Protect { pods: vec!["metadata.namespace=db,keep=yes".parse().unwrap()], ..default };
    let kept = |namespace| PodInfo { labels: [("keep".into(), "yes".into())].into(), ..daemon(namespace) };
    assert!(protection(&kept("db"), &listed).is_some());
    assert!(protection(&kept("tenant"), &listed).is_none());
    assert!(protection(&daemon("db"), &listed).is_none());
}

#[test]
fn a_limit_follows_the_use_down_and_is_never_raised_for_it() {
    let step = |target, current, used: Option<u64>| {
        next_write(
            Limit::Bytes(target * MIB),
            Limit::Bytes(current * MIB),
            used.map(|used| used * MIB),
            64 * MIB,
            4096,
        )
    };
    for ((target, current, used), expected) in [
        ((512, 1024, Some(800)), 864),
        ((512, 864, Some(850)), 864),
        ((512, 864, Some(100)), 512),
        ((0, 864, Some(0)), 0),
        ((0, 864, None), 864),
        ((2048, 864, Some(800)), 2048),
    ] {
        assert_eq!(step(target, current, used), Limit::Bytes(expected * MIB));
    }
}
