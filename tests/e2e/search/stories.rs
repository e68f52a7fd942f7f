//! What is planted on a crowded node. Each choice is drawn by itself, so any can meet any other. Sizes are MiB.

use super::crowd::{Dice, crowd, fill_swap, noise_height, spare, threshold};
use super::world::{Pod, Ramp, World};

/// Even a fit or a load needs this long to fill the node's room.
const FASTEST_FIT_SECONDS: f64 = 20.0;

pub struct Story {
    pub world: World,
    /// When it begins. Until then the agent only watches.
    pub begins: f64,
    /// How long it needs to come to a head.
    pub lasts: f64,
    /// When whatever still grows stops.
    pub stops: f64,
    /// How often an evicted cause comes back.
    pub comebacks: u32,
    pub offloads: bool,
    pub restart: Option<Restart>,
    /// What it has, for the table and for `SEARCH_STORY`.
    pub traits: Vec<&'static str>,
}

#[derive(Clone, Copy)]
pub struct Restart {
    pub at: f64,
    pub down_seconds: f64,
    /// A killed agent leaves a history that is not the latest. Either way the brakes stay for the next one.
    pub is_killed: bool,
}

/// The pod that has to live, though it grows. A pod over its request may go for it.
pub const SUBJECT: &str = "subject";

type Plot = fn(&mut Dice) -> Story;

/// Each with its share of the stories.
const PLOTS: [(&str, usize, Plot); 9] = [
    ("pods grow", 12, growth),
    ("a daemon leaks", 1, daemon),
    ("pods thrash", 2, thrashing),
    ("an important pod grows to its limit", 1, to_limit),
    ("a pod grows into its request", 1, into_request),
    ("one read-back", 1, read_back),
    ("a load that fits", 1, load),
    ("a dentry cache", 1, dentries),
    ("all pods grow a little", 1, drift),
];

pub fn draw(dice: &mut Dice) -> Story {
    let plots: Vec<_> = PLOTS.iter().flat_map(|plot| vec![plot; plot.1]).collect();
    let (name, _, plot) = dice.pick(&plots);
    let mut story = plot(dice);
    story.traits.insert(0, name);
    story.world.threads = dice.pick(&[1.0, 4.0, 32.0]);
    story.offloads = story.has(dice, "offloading", 0.2);
    // Offloaded pods that wake together have to wait, so to evict one of them is wrong.
    let are_many = story.world.pods.iter().filter(|pod| pod.wakes_at.is_some()).count() > 1;
    for pod in story.world.pods.iter_mut().filter(|pod| pod.wakes_at.is_some()) {
        pod.is_cause = !(story.offloads && are_many);
    }
    story.restart = story.has(dice, "the agent restarts", 0.3).then(|| Restart {
        at: dice.between(story.begins, story.stops),
        down_seconds: dice.between(0.5, 3.0),
        is_killed: dice.chance(0.5),
    });
    story.world.advance_to(0.0);
    story
}

impl Story {
    fn calm(dice: &mut Dice, needs_swap: bool, alike: usize, lasts: f64) -> Story {
        let is_new = dice.chance(0.2);
        let begins = if is_new { dice.between(20.0, 120.0) } else { dice.between(400.0, 900.0) };
        Story {
            world: crowd(dice, needs_swap, alike),
            begins,
            lasts,
            stops: begins + 2.0 * lasts,
            comebacks: 0,
            offloads: false,
            restart: None,
            traits: is_new.then_some("a first agent, just started").into_iter().collect(),
        }
    }

    fn has(&mut self, dice: &mut Dice, name: &'static str, chance: f64) -> bool {
        let has = dice.chance(chance);
        self.traits.extend(has.then_some(name));
        has
    }

    /// A pod that starts small, before the story or with it, and whose request covers a part of what it will take.
    fn newcomer(&self, dice: &mut Dice, name: &str, growth: Ramp) -> Pod {
        let (world, spare) = (&self.world, spare(&self.world));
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
}

fn culprit_count(dice: &mut Dice) -> (usize, &'static str) {
    let (least, most, name) =
        dice.pick(&[(1, 1, "1 culprit"), (2, 5, "2 to 5 culprits"), (6, 60, "6 to 60 culprits")]);
    (dice.0.usize(least..=most), name)
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Steady,
    ByFits,
    /// It stops once the node is short, with memory left.
    Finished,
    /// It is placed on the node during the story, and loads.
    Arriving,
}

const SHAPES: [(Shape, &str); 4] = [
    (Shape::Steady, "steady"),
    (Shape::ByFits, "by fits"),
    (Shape::Finished, "finished"),
    (Shape::Arriving, "just arrived"),
];

fn growth(dice: &mut Dice) -> Story {
    let (count, how_many) = culprit_count(dice);
    let (fastest, slowest) = dice.pick(&[(10.0, 60.0), (60.0, 900.0), (60.0, 900.0), (900.0, 4.0 * 3600.0)]);
    let lasts = dice.spread(fastest, slowest);
    let mut story = Story::calm(dice, false, count, lasts);
    story.traits.push(how_many);
    story.traits.extend((lasts < 60.0).then_some("within a minute"));
    let mut room = story.world.room();
    if story.has(dice, "after a large load", 0.15) {
        let (most, seconds) = (spare(&story.world) * dice.between(0.3, 0.6), dice.spread(10.0, 120.0));
        let loader = story.newcomer(dice, "loader", Ramp::even(story.begins, most / seconds, most));
        story.begins += seconds + dice.between(10.0, 120.0);
        story.world.pods.push(loader);
        room -= most;
    }
    story.stops = story.begins + lasts * dice.between(1.2, 2.5);
    story.comebacks = if story.has(dice, "comes back when evicted", 0.2) { 2 } else { 0 };
    let are_replicas = count > 1 && story.has(dice, "replicas", 0.5);
    let has_limits = story.has(dice, "with limits", 0.2);
    let shielded_until = if story.has(dice, "behind a budget", 0.1) {
        dice.between(story.begins, 1.5 * story.stops)
    } else {
        0.0
    };
    let has_protected = story.has(dice, "protected", 0.05);
    if story.has(dice, "a daemon creeps", 0.15) {
        story.world.daemon = Ramp::even(0.0, room / 50.0 / story.stops, f64::MAX);
    }

    let weights: Vec<f64> = (0..count)
        .map(|_| if are_replicas { dice.between(0.9, 1.1) } else { dice.spread(1.0, 10.0) })
        .collect();
    let (sum, common) = (weights.iter().sum::<f64>(), (dice.pick(&SHAPES), story.world.pods[0].priority));
    let (spare, short) =
        (spare(&story.world).min(room), room - threshold(&story.world) * dice.between(0.1, 0.9));
    let Story { world, begins, stops, traits, .. } = &mut story;
    for (number, (pod, weight)) in world.pods.iter_mut().zip(weights).enumerate() {
        let share = weight / sum;
        let ((shape, name), priority) =
            if are_replicas { common } else { (dice.pick(&SHAPES), pod.priority) };
        traits.extend((!traits.contains(&name)).then_some(name));
        let even = Ramp::even(*begins, share * room / lasts, f64::MAX);
        let all = even.at(*stops);
        pod.growth = match shape {
            Shape::Steady => even,
            Shape::ByFits => {
                let fit = (FASTEST_FIT_SECONDS / lasts).clamp(0.1, 1.0);
                Ramp {
                    from: *begins + lasts * dice.between(0.0, 0.2),
                    fits: Some((lasts / dice.between(2.0, 12.0), fit)),
                    ..even
                }
            }
            Shape::Finished => Ramp { most: share * short, ..even },
            Shape::Arriving => {
                let seconds = dice.spread(5.0, 60.0).max(FASTEST_FIT_SECONDS * all / room);
                Ramp::even(dice.between(*begins, *stops), all / seconds, all)
            }
        };
        if shape == Shape::Arriving {
            // What it would have held until then is another pod's.
            world.system += pod.ram();
            (pod.born, pod.base, pod.hot, pod.swap, pod.noise) = (pod.growth.from, 1.0, 1.0, 0.0, None);
        }
        pod.request = if dice.chance(0.15) {
            0.0
        } else {
            pod.request.min(pod.base) + share * spare * dice.between(0.0, 0.3)
        };
        pod.limit = has_limits.then(|| pod.request.max(pod.base) * 1.3 + all * dice.between(1.0, 3.0));
        (pod.name, pod.is_cause, pod.priority) = (format!("culprit-{number}"), true, priority);
        (pod.workload, pod.grows_in_tmpfs) = (are_replicas.then_some("release"), dice.chance(0.1));
        (pod.shielded_until, pod.is_protected) =
            (shielded_until, has_protected && (are_replicas || number == 0));
    }
    story
}

fn daemon(dice: &mut Dice) -> Story {
    let lasts = dice.spread(60.0, 3600.0);
    let mut story = Story::calm(dice, false, 0, lasts);
    story.stops = story.begins + lasts * dice.between(1.0, 2.0);
    story.world.daemon = Ramp::even(story.begins, story.world.room() / lasts, f64::MAX);
    story
}

/// It overfills the node by less than half of what the largest pod that is far over its request holds.
fn overfill(dice: &mut Dice) -> (Story, Pod) {
    let lasts = dice.spread(60.0, 900.0);
    let mut story = Story::calm(dice, false, 0, lasts);
    let steady = story.world.pods.iter_mut().max_by(|a, b| a.base.total_cmp(&b.base)).unwrap();
    (steady.request, steady.limit, steady.allowance) = (0.0, None, 0.0);
    (steady.base, steady.swap, steady.priority) = (steady.base - steady.swap, 0.0, 0);
    let beyond = steady.base * dice.between(0.1, 0.4);
    story.world.advance_to(0.0);
    let most = story.world.room_without_paging() - threshold(&story.world) + beyond;
    let subject = story.newcomer(dice, SUBJECT, Ramp::even(story.begins, most / lasts, most));
    (story, Pod { allowance: 0.0, noise: None, base: 1.0, hot: 1.0, ..subject })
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

/// RAM is full, and pods that are over their request have a part of their memory in swap.
fn parked(dice: &mut Dice, count: usize) -> (Story, Vec<Pod>) {
    let pass = dice.spread(15.0, 150.0);
    let mut story = Story::calm(dice, true, 0, pass);
    fill_swap(&mut story.world);
    let world = &mut story.world;
    let in_ram = spare(world) + threshold(world) + noise_height(world) - world.watermark();
    // More than the others can make room for.
    let swap = world.movable_cold() + 2.0 * noise_height(world) + in_ram * dice.between(0.1, 0.5);
    world.swap += swap + in_ram;
    world.disk.0 = (swap / pass).max(8.0);
    let (in_ram, swap) = (in_ram / count as f64, swap / count as f64);
    let pods = (0..count).map(|number| Pod {
        request: in_ram * dice.between(0.1, 0.7),
        limit: None,
        allowance: swap + in_ram,
        noise: None,
        hot: in_ram / 10.0,
        size: in_ram + swap,
        swap,
        ..dice.pod(world, format!("parked-{number}"), in_ram + swap)
    });
    let pods = pods.collect();
    (story, pods)
}

fn thrashing(dice: &mut Dice) -> Story {
    let (count, how_many) = culprit_count(dice);
    let (mut story, pods) = parked(dice, count);
    story.traits.push(how_many);
    story.world.pods.extend(pods.into_iter().map(|pod| Pod { wakes_at: Some(story.begins), ..pod }));
    story
}

fn read_back(dice: &mut Dice) -> Story {
    let (mut story, mut pods) = parked(dice, 1);
    pods[0].read_back = Ramp::even(story.begins, story.world.disk.0, pods[0].swap * dice.between(0.3, 1.0));
    story.world.pods.append(&mut pods);
    story
}

/// It stops at least three seconds before the threshold. No rule can tell a later stop from a burst in time.
fn load(dice: &mut Dice) -> Story {
    let lasts = dice.spread(5.0, 120.0);
    let mut story = Story::calm(dice, false, 0, lasts);
    let rate = spare(&story.world) * dice.between(0.6, 0.9) / (lasts + 3.0);
    let pod = story.newcomer(dice, "loader", Ramp::even(story.begins, rate, rate * lasts));
    story.world.pods.push(pod);
    story
}

fn dentries(dice: &mut Dice) -> Story {
    let lasts = dice.spread(30.0, 600.0);
    let mut story = Story::calm(dice, false, 0, lasts);
    let most = spare(&story.world) + threshold(&story.world) - story.world.watermark();
    let pod = Pod {
        slab: Ramp::even(story.begins, most / lasts, most),
        ..story.newcomer(dice, "indexer", Ramp::default())
    };
    story.world.pods.push(pod);
    story
}

fn drift(dice: &mut Dice) -> Story {
    let lasts = dice.spread(60.0, 1800.0);
    let mut story = Story::calm(dice, false, 0, lasts);
    let world = &mut story.world;
    let share = spare(world) * dice.between(0.6, 0.9) / world.pods.iter().map(|pod| pod.base).sum::<f64>();
    for pod in world.pods.iter_mut().filter(|pod| pod.limit.is_none()) {
        pod.growth = Ramp::even(story.begins, pod.base * share / lasts, pod.base * share);
    }
    story
}
