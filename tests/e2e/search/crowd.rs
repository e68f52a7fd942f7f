//! A crowded node on which nothing is wrong yet. Sizes are MiB.

use fastrand::Rng;

use super::world::{Noise, Pod, Wave, World};

/// No pod's noise is faster than this, in MiB/s.
const FASTEST_NOISE: f64 = 200.0;

pub struct Dice(pub Rng);

impl Dice {
    pub fn between(&mut self, least: f64, most: f64) -> f64 {
        least + self.0.f64() * (most - least)
    }

    /// Each doubling is as likely as the next.
    pub fn spread(&mut self, least: f64, most: f64) -> f64 {
        self.between(least.ln(), most.ln()).exp()
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.0.usize(..choices.len())]
    }

    pub fn chance(&mut self, share: f64) -> bool {
        self.0.f64() < share
    }

    fn noise(&mut self, base: f64) -> Noise {
        let most = self.pick(&[0.01, 0.01, 0.01, 0.02, 0.02, 0.05, 0.1, 0.25]);
        let height = base * self.between(0.0, most);
        Noise {
            wave: self.pick(&[Wave::Smooth, Wave::Smooth, Wave::Sawtooth, Wave::Spike]),
            height,
            period: self.spread(10.0, 300.0).max(10.0 * height / FASTEST_NOISE),
            phase: self.between(0.0, 1.0),
        }
    }

    /// A steady pod with a loose request: about half are over it.
    pub fn pod(&mut self, world: &World, name: String, base: f64) -> Pod {
        let (request, limit) = match self.0.u8(..10) {
            0 => (0.0, None),
            1 => (1.5 * base, Some(1.5 * base)),
            _ => (base * self.between(0.2, 1.7), None),
        };
        Pod {
            name,
            request,
            limit,
            priority: self.pick(&[-10, 0, 0, 0, 0, 100, 1000, 100_000]),
            allowance: if limit.is_some() { 0.0 } else { request / world.ram * world.swap },
            born: -1e5,
            base,
            noise: Some(self.noise(base)),
            hot: base * self.between(0.2, 0.9),
            stops_in: self.chance(0.7).then(|| self.between(0.3, 1.5)),
            ..Pod::default()
        }
    }
}

/// The room that a harmless story leaves. It is `weighted`'s hard threshold up to 128 GiB, and less than that above.
pub fn threshold(world: &World) -> f64 {
    (world.ram / 10.0).min(512.0)
}

/// What the pods' noise takes if all of it comes at once.
pub fn noise_height(world: &World) -> f64 {
    world.pods.iter().filter_map(|pod| pod.noise).map(|noise| noise.height).sum()
}

/// The RAM that can be taken without crossing the threshold, whatever the noise does.
pub fn spare(world: &World) -> f64 {
    let noise_now: f64 = world.running().map(|pod| pod.size - pod.base - pod.growth.at(world.time)).sum();
    world.available() + noise_now - noise_height(world) - threshold(world)
}

/// From 4 GiB to 1 TiB, with 8 to 250 pods that leave 6 to 20% of RAM above the threshold. The first `alike` of
/// them are of one size.
pub fn crowd(dice: &mut Dice, needs_swap: bool, alike: usize) -> World {
    let ram = dice.spread(4096.0, 1024.0 * 1024.0).round();
    let swap = ram * dice.pick(&[0.25, 0.5, 1.0, if needs_swap { 2.0 } else { 0.0 }]);
    let system = 300.0 + ram * dice.between(0.005, 0.04);
    let disk = (dice.spread(8.0, 500.0), dice.between(25.0, 80.0));
    let mut world = World { ram, swap, system, disk, ..World::default() };
    let count = if dice.chance(0.1) { dice.0.usize(60..=190) } else { dice.0.usize(8..60) };
    let mut weights = vec![dice.spread(1.0, 100.0); alike];
    weights.extend((0..count).map(|_| dice.spread(1.0, 100.0)));
    let budget = ram * (1.0 - dice.between(0.06, 0.2)) - system - threshold(&world);
    let pods =
        weights.iter().enumerate().map(|(number, &weight)| dice.pod(&world, format!("pod-{number}"), weight));
    world.pods = pods.collect();
    let scale = budget / (weights.iter().sum::<f64>() + noise_height(&world));
    for pod in &mut world.pods {
        let noise = pod.noise.as_mut().unwrap();
        for figure in [&mut pod.base, &mut pod.hot, &mut pod.request, &mut pod.allowance, &mut noise.height] {
            *figure *= scale;
        }
        noise.period = noise.period.max(10.0 * noise.height / FASTEST_NOISE);
        pod.limit = pod.limit.map(|_| pod.request);
    }
    world.advance_to(0.0);
    if dice.chance(0.5) {
        fill_swap(&mut world);
    }
    world
}

/// The node has been overfilled before: cold memory is in swap, and more of the same has taken its place.
pub fn fill_swap(world: &mut World) {
    let before: Vec<f64> = world.pods.iter().map(|pod| pod.swap).collect();
    world.swap_out_all_that_is_cold();
    for (pod, before) in world.pods.iter_mut().zip(before) {
        pod.base += pod.swap - before;
    }
    world.advance_to(0.0);
}
