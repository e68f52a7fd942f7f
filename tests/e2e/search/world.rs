//! A node's memory as time passes, with a kernel that swaps cold memory, then hot memory, and then kills.
//! Sizes are MiB.

use std::f64::consts::TAU;

use swapwarden_core::base::api::Limit;
use swapwarden_core::base::units::{Growth, Percent, Rate, Seconds, Size, SwapLimit};
use swapwarden_core::tools::policy_test::simulation::State;
use swapwarden_core::tools::policy_test::spec::{NodeSpec, PodSpec};

/// The label of a pod that the config protects.
pub const PROTECTED: &str = "protected";
pub const DAEMON: &str = "collector.service";
const ROUNDING_ERROR: f64 = 1e-3;
/// From the moment when a pod is placed until it runs.
const PLACED_SECONDS: f64 = 5.0;
const THROTTLE_STEPS: u32 = 50;

#[derive(Clone, Copy)]
pub enum Wave {
    Smooth,
    /// A heap between its collections.
    Sawtooth,
    /// A rare piece of work.
    Spike,
}

/// What a busy pod adds to its size, again and again.
#[derive(Clone, Copy)]
pub struct Noise {
    pub wave: Wave,
    pub height: f64,
    pub period: f64,
    pub phase: f64,
}

impl Noise {
    fn at(self, time: f64) -> f64 {
        let turn = (time / self.period + self.phase).rem_euclid(1.0);
        self.height
            * match self.wave {
                Wave::Smooth => (1.0 + (turn * TAU).sin()) / 2.0,
                Wave::Sawtooth => turn,
                Wave::Spike => (1.0 - (turn - 0.5).abs() * 10.0).max(0.0),
            }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Ramp {
    pub from: f64,
    pub rate: f64,
    pub most: f64,
    /// For growth by fits: the time from one to the next, and the share of that time which a fit takes.
    pub fits: Option<(f64, f64)>,
}

impl Ramp {
    pub fn even(from: f64, rate: f64, most: f64) -> Ramp {
        Ramp { from, rate, most, fits: None }
    }

    pub fn at(self, time: f64) -> f64 {
        let seconds = (time - self.from).max(0.0);
        let seconds = self.fits.map_or(seconds, |(period, share)| {
            period * ((seconds / period).floor() + ((seconds / period).fract() / share).min(1.0))
        });
        (self.rate * seconds).min(self.most)
    }

    /// Past a brake, each thread sleeps after every 256 KiB, for 64 s times the square of the overshoot and at most
    /// 2 s. The growth that this costs comes later. `held` is what could not go to swap at `from`.
    fn throttle(&mut self, held: f64, brake: Option<f64>, (from, to): (f64, f64), threads: f64) {
        let wanted = self.at(to) - self.at(from);
        let Some(limit) = brake.filter(|limit| wanted > 0.0 && held + wanted > *limit) else { return };
        let mut gained = 0.0;
        for _ in 0..THROTTLE_STEPS {
            let overshoot = ((held + gained) / limit - 1.0).max(0.0);
            let most = threads * 0.25 / (64.0 * overshoot * overshoot).min(2.0) * (to - from);
            gained += wanted.min(most) / f64::from(THROTTLE_STEPS);
        }
        let (goal, mut early, mut late) = (self.at(from) + gained, from, to);
        for _ in 0..THROTTLE_STEPS {
            let middle = (early + late) / 2.0;
            *(if self.at(middle) <= goal { &mut early } else { &mut late }) = middle;
        }
        self.from += to - early;
    }
}

#[derive(Clone, Default)]
pub struct Pod {
    pub name: String,
    pub request: f64,
    pub limit: Option<f64>,
    pub priority: i32,
    pub allowance: f64,
    pub born: f64,
    pub base: f64,
    pub noise: Option<Noise>,
    pub growth: Ramp,
    pub grows_in_tmpfs: bool,
    pub slab: Ramp,
    /// How much of its base it touches again and again. From `wakes_at`, all of it.
    pub hot: f64,
    pub wakes_at: Option<f64>,
    /// One read of memory that it has in swap.
    pub read_back: Ramp,
    /// How long it takes to stop; `None` if it ignores SIGTERM.
    pub stops_in: Option<f64>,
    pub is_cause: bool,
    pub workload: Option<&'static str>,
    pub is_protected: bool,
    /// Until then a disruption budget refuses its eviction.
    pub shielded_until: f64,
    pub size: f64,
    pub swap: f64,
    /// What it has read from swap since the last sample.
    pub read: f64,
    pub brake: Option<f64>,
    pub cap: Option<f64>,
    pub is_frozen: bool,
    pub is_evicted: bool,
}

impl Pod {
    pub fn ram(&self) -> f64 {
        self.size - self.swap
    }

    pub fn swap_room(&self) -> f64 {
        (self.allowance - self.swap).clamp(0.0, self.ram())
    }

    /// What it has in RAM and does not need there. Negative if its hot memory does not fit.
    fn cold_in_ram(&self, time: f64) -> f64 {
        self.ram() - if self.wakes_at.is_some_and(|at| time >= at) { self.size } else { self.hot }
    }

    fn movable_cold(&self, time: f64) -> f64 {
        self.swap_room().min(self.cold_in_ram(time)).max(0.0)
    }

    fn demand_on_disk(&self, time: f64) -> f64 {
        let reading = self.read_back.at(time);
        let reads_once = reading > 0.0 && reading < self.read_back.most;
        let lacking = (-self.cold_in_ram(time)).clamp(0.0, self.swap);
        if reads_once {
            self.swap
        } else if lacking > ROUNDING_ERROR {
            lacking
        } else {
            0.0
        }
    }
}

#[derive(Default)]
pub struct World {
    pub ram: f64,
    pub swap: f64,
    pub system: f64,
    pub daemon: Ramp,
    pub daemon_brake: Option<f64>,
    pub daemon_cap: Option<f64>,
    /// The swap disk's speed, and the stall of a pod that has all of it, in percent.
    pub disk: (f64, f64),
    /// Those that are not born yet wait here too.
    pub pods: Vec<Pod>,
    /// How many threads allocate in a pod or a daemon that grows.
    pub threads: f64,
    pub time: f64,
    pub sampled_at: f64,
}

impl World {
    pub fn running(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.born <= self.time)
    }

    fn outside_pods(&self) -> f64 {
        self.system + self.daemon.at(self.time)
    }

    pub fn available(&self) -> f64 {
        self.ram - self.outside_pods() - self.running().map(Pod::ram).sum::<f64>()
    }

    fn free_swap(&self) -> f64 {
        (self.swap - self.running().map(|pod| pod.swap).sum::<f64>()).max(0.0)
    }

    /// What can still be taken before the kernel kills.
    pub fn room(&self) -> f64 {
        self.available() + self.running().map(Pod::swap_room).sum::<f64>().min(self.free_swap())
    }

    /// The cold memory that the pods' allowances would let go to swap.
    pub fn movable_cold(&self) -> f64 {
        self.running().map(|pod| pod.movable_cold(self.time)).sum()
    }

    /// What can be taken before a pod's hot memory has to go to swap.
    pub fn room_without_paging(&self) -> f64 {
        self.available() + self.movable_cold().min(self.free_swap())
    }

    /// The kernel starts to swap below this much available RAM.
    pub fn watermark(&self) -> f64 {
        (self.ram / 100.0).min(200.0)
    }

    pub fn is_paging(&self) -> bool {
        self.running().any(|pod| pod.demand_on_disk(self.time) > 0.0)
    }

    pub fn advance_to(&mut self, time: f64) {
        let demand = self.running().map(|pod| pod.demand_on_disk(self.time)).sum::<f64>();
        for pod in self.pods.iter_mut().filter(|pod| pod.born <= self.time) {
            // A pod that lacks little reads it back a few times a second, and all share the disk.
            pod.read +=
                pod.demand_on_disk(self.time) * (self.disk.0 / demand.max(1.0)).min(4.0) * (time - self.time);
            // Its noise is not slowed.
            if pod.is_frozen {
                pod.growth.from += time - self.time;
                pod.noise.iter_mut().for_each(|noise| noise.phase -= (time - self.time) / noise.period);
            } else {
                pod.growth.throttle(pod.ram() - pod.swap_room(), pod.brake, (self.time, time), self.threads);
            }
        }
        self.daemon.throttle(self.outside_pods(), self.daemon_brake, (self.time, time), self.threads);
        self.time = time;
        if self.daemon_cap.is_some_and(|cap| self.outside_pods() > cap) {
            // The kernel kills it, and systemd starts it again.
            self.daemon.from = time;
        }
        for pod in self.pods.iter_mut().filter(|pod| pod.born <= time) {
            let size = pod.base + pod.growth.at(time) + pod.noise.map_or(0.0, |noise| noise.at(time));
            // What a pod frees is cold memory: first what it has of that in RAM, and then what is in swap.
            let from_swap = (pod.size - size - pod.cold_in_ram(time).max(0.0)).max(0.0);
            (pod.size, pod.swap) = (size, (pod.swap - from_swap).clamp(0.0, size));
        }
        let lacking = |pod: &Pod| (-pod.cold_in_ram(time)).clamp(0.0, pod.swap);
        let wanted_back = self.running().map(lacking).sum::<f64>();
        let short = |world: &World| world.watermark() - world.available();
        self.swap_out(short(self) + wanted_back, |pod| pod.movable_cold(time));
        self.swap_out(short(self), Pod::swap_room);
        self.shift(-short(self), -1.0, lacking);
        self.swap_out(f64::MAX, |pod| {
            pod.brake.map_or(0.0, |limit| (pod.ram() - limit).clamp(0.0, pod.swap_room()))
        });
    }

    /// The scheduler places no pod until then. One that it has placed already starts all the same.
    pub fn taint(&mut self, until: f64) {
        let unplaced = self.time + PLACED_SECONDS..until + PLACED_SECONDS;
        for pod in self.pods.iter_mut().filter(|pod| unplaced.contains(&pod.born)) {
            (pod.growth.from, pod.born) = (pod.growth.from + unplaced.end - pod.born, unplaced.end);
        }
    }

    pub fn swap_out_all_that_is_cold(&mut self) {
        let time = self.time;
        self.swap_out(f64::MAX, |pod| pod.movable_cold(time));
    }

    /// A step of offloading. What it takes beyond the cold memory comes straight back.
    pub fn offload(&mut self, name: &str, wanted: f64) {
        let time = self.time;
        self.swap_out(wanted, |pod| if pod.name == name { pod.movable_cold(time) } else { 0.0 });
    }

    fn swap_out(&mut self, wanted: f64, movable: impl Fn(&Pod) -> f64) {
        self.shift(wanted.min(self.free_swap()), 1.0, movable);
    }

    /// Each pod gives in proportion to what it can.
    fn shift(&mut self, wanted: f64, direction: f64, movable: impl Fn(&Pod) -> f64) {
        let all = if wanted > 0.0 { self.running().map(&movable).sum::<f64>() } else { 0.0 };
        let time = self.time;
        for pod in self.pods.iter_mut().filter(|pod| all > 0.0 && pod.born <= time) {
            pod.swap += direction * movable(pod) * (wanted / all).min(1.0);
        }
    }

    /// Whom the kernel kills now: a pod that is past its cap or, with no memory left, the one with the highest score.
    /// That is the kubelet's for the pod's class, plus its share of the memory.
    pub fn oom_victim(&self) -> Option<&Pod> {
        let is_past_cap = |pod: &&Pod| pod.cap.is_some_and(|cap| pod.ram() - pod.swap_room() > cap);
        if self.available() >= 0.0 || self.running().any(|pod| is_past_cap(&pod)) {
            return self.running().find(is_past_cap);
        }
        let score = |pod: &Pod| {
            let class = if pod.limit == Some(pod.request) { -1.0 } else { 1.0 - pod.request / self.ram };
            class + pod.size / (self.ram + self.swap)
        };
        self.running().max_by(|a, b| score(a).total_cmp(&score(b)))
    }

    /// As a policy test would write it, with the rates since the last time.
    pub fn take_state(&mut self) -> State {
        let state = self.state();
        self.sampled_at = self.time;
        self.pods.iter_mut().for_each(|pod| pod.read = 0.0);
        state
    }

    fn state(&self) -> State {
        let (speed, stall) = self.disk;
        let rate = |pod: &Pod| (pod.read / (self.time - self.sampled_at).max(0.01)).min(speed);
        let busiest = self.running().map(rate).fold(f64::MIN_POSITIVE, f64::max);
        let all_rates: f64 = self.running().map(rate).sum();
        let growth = |ramp: Ramp| Growth(size(ramp.at(self.time + 1.0) - ramp.at(self.time)).0.cast_signed());
        // By a page, so that what has swapped down to its brake is still at it.
        let just_below = |limit: f64| size(limit - 1.0 / 256.0);
        let pods = self.running().map(|pod| {
            let tmpfs = if pod.grows_in_tmpfs { pod.growth.at(self.time).min(pod.ram()) } else { 0.0 };
            let spec = PodSpec {
                braked_at: pod.brake.map(just_below),
                frozen: pod.is_frozen,
                terminating: pod.is_evicted,
                growth: growth(if pod.is_frozen { Ramp::default() } else { pod.growth }),
                owner: pod.workload.map(|_| "Deployment".into()),
                owner_name: pod.workload.map(Into::into),
                labels: pod.is_protected.then(|| (PROTECTED.into(), "yes".into())).into_iter().collect(),
                request: Some(size(pod.request)),
                limit: pod.limit.map(size),
                ram: size(pod.ram() - tmpfs),
                shmem: size(tmpfs),
                slab: size(pod.slab.at(self.time)),
                swap: size(pod.swap),
                swap_limit: Some(SwapLimit(Limit::Bytes(size(pod.allowance).0))),
                swap_in: Rate(size(rate(pod)).0),
                // Readers queue for one disk, so the busiest waits as long as if it were alone.
                io_stall: Percent(stall * (rate(pod) / busiest * all_rates.min(speed) / speed).sqrt()),
                priority: pod.priority,
                age: Some(Seconds(self.time - pod.born)),
                ..PodSpec::default()
            };
            (pod.name.clone(), spec)
        });
        let node = NodeSpec {
            ram: size(self.ram),
            swap: size(self.swap + 1.0f64.min(self.swap)),
            system: Some(size(self.outside_pods())),
            system_growth: growth(self.daemon),
            daemon: Some(DAEMON.into()),
            daemon_braked_at: self.daemon_brake.map(just_below),
            ..NodeSpec::default()
        };
        State::new(node, pods.collect()).unwrap()
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a float cast saturates")]
fn size(mebibytes: f64) -> Size {
    Size((mebibytes * f64::from(1 << 20)) as u64)
}
