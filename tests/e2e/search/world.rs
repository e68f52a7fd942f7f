//! A node's memory as time passes, with a kernel that swaps cold memory, then hot memory, and then kills.
//! Sizes are MiB.

use std::f64::consts::TAU;

use swapwarden_core::base::api::Limit;
use swapwarden_core::base::units::{Growth, Percent, Rate, Seconds, Size, SwapLimit};
use swapwarden_core::tools::policy_test::simulation::State;
use swapwarden_core::tools::policy_test::spec::{NodeSpec, PodSpec};

const ROUNDING_ERROR: f64 = 1e-3;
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
        let turn = (time / self.period + self.phase).fract();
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
}

impl Ramp {
    pub fn at(self, time: f64) -> f64 {
        (self.rate * (time - self.from)).clamp(0.0, self.most)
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
    /// Another pod has gone in its place.
    pub was_spared: bool,
    pub size: f64,
    pub swap: f64,
    /// What it has read from swap since the last sample.
    pub read: f64,
    pub brake: Option<f64>,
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

    /// Past its brake and its allowance, each thread sleeps after every 256 KiB, for 64 s times the square of the
    /// overshoot and at most 2 s. The growth that this costs comes later. Its noise is not slowed.
    fn throttle(&mut self, from: f64, to: f64, threads: f64) {
        let Some(limit) = self.brake else { return };
        let wanted = self.growth.at(to) - self.growth.at(from);
        let mut gained = 0.0;
        for _ in 0..THROTTLE_STEPS {
            let overshoot = ((self.ram() + gained - self.swap_room()) / limit - 1.0).max(0.0);
            let most = threads * 0.25 / (64.0 * overshoot * overshoot).min(2.0) * (to - from);
            gained += wanted.min(most) / f64::from(THROTTLE_STEPS);
        }
        if wanted > 0.0 {
            self.growth.from += (wanted - gained) / self.growth.rate;
        }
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
    /// The swap disk's speed, and the stall of a pod that has all of it, in percent.
    pub disk: (f64, f64),
    /// Those that are not born yet wait here too.
    pub pods: Vec<Pod>,
    /// How many threads allocate in a pod that grows.
    pub threads: f64,
    pub time: f64,
    pub sampled_at: f64,
}

impl World {
    pub fn running(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| pod.born <= self.time)
    }

    pub fn available(&self) -> f64 {
        self.ram - self.system - self.daemon.at(self.time) - self.running().map(Pod::ram).sum::<f64>()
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
            pod.throttle(self.time, time, self.threads);
        }
        self.time = time;
        for pod in self.pods.iter_mut().filter(|pod| pod.born <= time) {
            pod.size = pod.base + pod.growth.at(time) + pod.noise.map_or(0.0, |noise| noise.at(time));
            pod.swap = pod.swap.min(pod.size);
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

    pub fn swap_out_all_that_is_cold(&mut self) {
        let time = self.time;
        self.swap_out(f64::MAX, |pod| pod.movable_cold(time));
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

    /// Whom the kernel would kill: the kubelet's score for the pod's class, plus its share of the memory.
    pub fn oom_victim(&self) -> Option<&Pod> {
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
        let pods = self.running().map(|pod| {
            let tmpfs = if pod.grows_in_tmpfs { pod.growth.at(self.time).min(pod.ram()) } else { 0.0 };
            let grows = pod.growth.at(self.time + 1.0) > pod.growth.at(self.time);
            let spec = PodSpec {
                // A page lower, so that a pod that has swapped down to its brake is still at it.
                braked_at: pod.brake.map(|limit| size(limit - 1.0 / 256.0)),
                growth: Growth(if grows { size(pod.growth.rate).0.cast_signed() } else { 0 }),
                request: Some(size(pod.request)),
                limit: pod.limit.map(size),
                ram: size(pod.ram() - tmpfs),
                shmem: size(tmpfs),
                slab: size(pod.slab.at(self.time)),
                swap: size(pod.swap),
                swap_limit: Some(SwapLimit(Limit::Bytes(size(pod.allowance).0))),
                swap_in: Rate(size(rate(pod)).0),
                io_stall: Percent(stall * (rate(pod) / speed).sqrt()),
                priority: pod.priority,
                age: Some(Seconds(self.time - pod.born)),
                ..PodSpec::default()
            };
            (pod.name.clone(), spec)
        });
        let node = NodeSpec {
            ram: size(self.ram),
            swap: size(self.swap + 1.0f64.min(self.swap)),
            system: Some(size(self.system + self.daemon.at(self.time))),
            ..NodeSpec::default()
        };
        State::new(node, pods.collect()).unwrap()
    }
}

#[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "a float cast saturates")]
fn size(mebibytes: f64) -> Size {
    Size((mebibytes * f64::from(1 << 20)) as u64)
}
