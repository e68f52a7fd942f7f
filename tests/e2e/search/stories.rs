//! What is planted on a crowded node. Sizes are MiB.

use super::crowd::{Dice, crowd, fill_swap, noise_height, threshold};
use super::world::{Pod, Ramp, World};

pub struct Story {
    pub world: World,
    /// When it begins. Until then the agent only watches.
    pub begins: f64,
    /// How long it needs to come to a head.
    pub lasts: f64,
    /// How often an evicted cause comes back.
    pub restarts: u32,
    pub victims: Victims,
}

/// Who should go, besides the pods that are marked as causes.
#[derive(Clone, Copy, PartialEq)]
pub enum Victims {
    Nobody,
    /// Pods over their request, for the pod `subject`, which has to live.
    ForSubject,
    /// Nobody, although the node runs out. The story ends there.
    NobodyToTheEnd,
}

type Plant = fn(&mut Dice) -> Story;

pub const STORIES: [(&str, Plant); 14] = [
    ("leak", |dice| leak(dice, 60.0, 900.0)),
    ("slow leak", |dice| leak(dice, 1800.0, 4.0 * 3600.0)),
    ("burst", |dice| leak(dice, 10.0, 40.0)),
    ("young leak after a large load", leak_after_load),
    ("two leaks", two_leaks),
    ("leak that is restarted", |dice| Story { restarts: 2, ..leak(dice, 60.0, 300.0) }),
    ("important pod grows to its limit", to_limit),
    ("pod grows into its request", into_request),
    ("thrashing", thrashing),
    ("one read-back", read_back),
    ("load that fits", load),
    ("dentry cache", dentries),
    ("all pods grow a little", drift),
    ("daemon leaks", daemon),
];

fn calm(dice: &mut Dice, needs_swap: bool, lasts: f64) -> Story {
    // One agent in five has only just started.
    let begins = if dice.chance(0.2) { dice.between(20.0, 120.0) } else { dice.between(400.0, 900.0) };
    Story { world: crowd(dice, needs_swap), begins, lasts, restarts: 0, victims: Victims::Nobody }
}

/// The RAM that can be taken without crossing the threshold, whatever the noise does.
fn spare(world: &World) -> f64 {
    let noise_now: f64 = world.running().map(|pod| pod.size - pod.base - pod.growth.at(world.time)).sum();
    world.available() + noise_now - noise_height(world) - threshold(world)
}

/// A pod that starts small, before the story or with it, and whose request covers a part of what it will take.
fn newcomer(dice: &mut Dice, story: &Story, name: &str, growth: Ramp) -> Pod {
    let (world, spare) = (&story.world, spare(&story.world));
    let request = if dice.chance(0.15) { 0.0 } else { spare * dice.between(0.02, 0.3) };
    Pod {
        request,
        limit: None,
        allowance: request / world.ram * world.swap,
        born: if dice.chance(0.5) { growth.from } else { -1e5 },
        growth,
        ..dice.pod(world, name.into(), spare / 20.0)
    }
}

fn add_leak(dice: &mut Dice, story: &mut Story, name: &str, from: f64, share: f64) {
    let growth = Ramp { from, rate: share * story.world.room() / story.lasts, most: f64::MAX };
    let pod = Pod { is_cause: true, grows_in_tmpfs: dice.chance(0.2), ..newcomer(dice, story, name, growth) };
    story.world.pods.push(pod);
}

fn leak(dice: &mut Dice, fastest: f64, slowest: f64) -> Story {
    let lasts = dice.spread(fastest, slowest);
    let mut story = calm(dice, false, lasts);
    let from = story.begins;
    add_leak(dice, &mut story, "leak", from, 1.0);
    story
}

fn leak_after_load(dice: &mut Dice) -> Story {
    let lasts = dice.spread(120.0, 900.0);
    let mut story = calm(dice, false, lasts);
    let (most, seconds) = (spare(&story.world) * dice.between(0.3, 0.6), dice.spread(10.0, 120.0));
    let loader = newcomer(dice, &story, "loader", Ramp { from: story.begins, rate: most / seconds, most });
    let from = story.begins + seconds + dice.between(10.0, 120.0);
    add_leak(dice, &mut story, "leak", from, 1.0);
    story.world.pods.push(loader);
    story
}

fn two_leaks(dice: &mut Dice) -> Story {
    let lasts = dice.spread(60.0, 900.0);
    let mut story = calm(dice, false, lasts);
    let (from, share) = (story.begins, dice.between(0.2, 0.5));
    add_leak(dice, &mut story, "first", from, share);
    add_leak(dice, &mut story, "second", from, 1.0 - share);
    story
}

/// It overfills the node by less than half of what the largest pod that is far over its request holds.
fn overfill(dice: &mut Dice) -> (Story, Pod) {
    let lasts = dice.spread(60.0, 900.0);
    let mut story = calm(dice, false, lasts);
    let steady = story.world.pods.iter_mut().max_by(|a, b| a.base.total_cmp(&b.base)).unwrap();
    (steady.request, steady.limit, steady.allowance) = (0.0, None, 0.0);
    (steady.base, steady.swap, steady.priority) = (steady.base - steady.swap, 0.0, 0);
    let beyond = steady.base * dice.between(0.1, 0.4);
    story.world.advance_to(0.0);
    let most = story.world.room_without_paging() - threshold(&story.world) + beyond;
    let subject = newcomer(dice, &story, "subject", Ramp { from: story.begins, rate: most / lasts, most });
    (
        Story { victims: Victims::ForSubject, ..story },
        Pod { allowance: 0.0, noise: None, base: 1.0, hot: 1.0, ..subject },
    )
}

fn to_limit(dice: &mut Dice) -> Story {
    let (mut story, subject) = overfill(dice);
    story.world.pods.push(Pod { limit: Some(subject.growth.most + 2.0), priority: 1000, ..subject });
    story
}

fn into_request(dice: &mut Dice) -> Story {
    let (mut story, subject) = overfill(dice);
    story.world.pods.push(Pod { request: subject.growth.most + 2.0, ..subject });
    story
}

/// RAM is full, and a pod that is over its request has a part of its memory in swap.
fn parked(dice: &mut Dice) -> (Story, Pod) {
    let pass = dice.spread(15.0, 150.0);
    let mut story = calm(dice, true, pass);
    fill_swap(&mut story.world);
    let world = &mut story.world;
    let in_ram = spare(world) + threshold(world) + noise_height(world) - world.watermark();
    // More than the others can make room for.
    let swap = world.movable_cold() + 2.0 * noise_height(world) + in_ram * dice.between(0.1, 0.5);
    world.swap += swap + in_ram;
    world.disk.0 = (swap / pass).max(8.0);
    let pod = Pod {
        request: in_ram * dice.between(0.1, 0.7),
        limit: None,
        allowance: swap + in_ram,
        noise: None,
        hot: in_ram / 10.0,
        swap,
        ..dice.pod(world, "parked".into(), in_ram + swap)
    };
    (story, pod)
}

fn thrashing(dice: &mut Dice) -> Story {
    let (mut story, pod) = parked(dice);
    story.world.pods.push(Pod { wakes_at: Some(story.begins), is_cause: true, ..pod });
    story
}

fn read_back(dice: &mut Dice) -> Story {
    let (mut story, pod) = parked(dice);
    let read_back =
        Ramp { from: story.begins, rate: story.world.disk.0, most: pod.swap * dice.between(0.3, 1.0) };
    story.world.pods.push(Pod { read_back, ..pod });
    story
}

/// It stops at least three seconds before the threshold. No rule can tell a later stop from a burst in time.
fn load(dice: &mut Dice) -> Story {
    let lasts = dice.spread(5.0, 120.0);
    let mut story = calm(dice, false, lasts);
    let rate = spare(&story.world) * dice.between(0.6, 0.9) / (lasts + 3.0);
    let pod = newcomer(dice, &story, "loader", Ramp { from: story.begins, rate, most: rate * lasts });
    story.world.pods.push(pod);
    story
}

fn dentries(dice: &mut Dice) -> Story {
    let lasts = dice.spread(30.0, 600.0);
    let mut story = calm(dice, false, lasts);
    let most = spare(&story.world) + threshold(&story.world) - story.world.watermark();
    let slab = Ramp { from: story.begins, rate: most / lasts, most };
    let pod = Pod { slab, ..newcomer(dice, &story, "indexer", Ramp::default()) };
    story.world.pods.push(pod);
    story
}

fn drift(dice: &mut Dice) -> Story {
    let lasts = dice.spread(60.0, 1800.0);
    let mut story = calm(dice, false, lasts);
    let world = &mut story.world;
    let share = spare(world) * dice.between(0.6, 0.9) / world.pods.iter().map(|pod| pod.base).sum::<f64>();
    for pod in world.pods.iter_mut().filter(|pod| pod.limit.is_none()) {
        pod.growth = Ramp { from: story.begins, rate: pod.base * share / lasts, most: pod.base * share };
    }
    story
}

fn daemon(dice: &mut Dice) -> Story {
    let lasts = dice.spread(60.0, 3600.0);
    let mut story = calm(dice, false, lasts);
    story.world.daemon = Ramp { from: story.begins, rate: story.world.room() / lasts, most: f64::MAX };
    Story { victims: Victims::NobodyToTheEnd, ..story }
}
