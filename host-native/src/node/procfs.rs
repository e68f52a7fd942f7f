//! The machine's figures, from `/proc` and `/sys/block`.

use anyhow::{Result, bail};
use swapwarden_core::base::api::{CompressedSwap, Watermarks};
use swapwarden_core::node::readings::{Machine, Readings};

use super::NodeRoot;
use super::kernel_file::KernelFile;

pub fn read(root: &NodeRoot, readings: &mut Readings) -> Result<()> {
    let file = |path: &str| KernelFile::read(root.path(path));
    let uptime = file("proc/uptime")?.text.split_whitespace().next().and_then(|seconds| seconds.parse().ok());
    readings.clock = uptime.filter(|seconds: &f64| seconds.is_finite()).unwrap_or(0.0);
    let machine = &mut readings.machine;
    let page_size = machine.page_size.unwrap_or(4096);
    meminfo(root, machine)?;

    let keys = [
        "pswpin",
        "pswpout",
        "pgmajfault",
        "workingset_refault_anon",
        "workingset_refault_file",
        "oom_kill",
        "balloon_inflate",
        "balloon_deflate",
    ];
    let vmstat = file("proc/vmstat")?;
    let [swap_ins, swap_outs, major_faults, anon_refaults, file_refaults, oom_kills, inflated, deflated] =
        vmstat.keyed(keys)?;
    // What zswap serves never reaches the disk's counters.
    let [zswap_ins, zswap_outs] = vmstat.keyed(["zswpin", "zswpout"])?.map(|pages| pages.or(Some(0)));
    (machine.swap_ins, machine.swap_outs) = (sum(&[swap_ins, zswap_ins]), sum(&[swap_outs, zswap_outs]));
    machine.oom_kills = oom_kills;
    (machine.root.major_faults, machine.root.anon_refaults, machine.root.file_refaults) =
        (major_faults, anon_refaults, file_refaults);
    let counted_balloon = inflated
        .zip(deflated)
        .and_then(|(inflated, deflated)| inflated.checked_sub(deflated)?.checked_mul(page_size));
    machine.balloon = machine.balloon.max(counted_balloon);

    machine.root.memory_pressure = file("proc/pressure/memory")?.pressure()?;
    machine.root.io_pressure = file("proc/pressure/io")?.pressure()?;
    machine.swappiness = file("proc/sys/vm/swappiness")?.number()?.and_then(|number| number.try_into().ok());
    machine.watermarks = watermarks(root, page_size)?;
    machine.zram = zram(root)?;
    let arc = file("proc/spl/kstat/zfs/arcstats")?;
    let arc_figure = |name: &str| {
        arc.text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.split_whitespace().nth(1)?.parse::<u64>().ok())
    };
    machine.zfs_reclaimable =
        arc_figure("size ").zip(arc_figure("c_min ")).map(|(size, least)| size.saturating_sub(least));
    Ok(())
}

fn sum(parts: &[Option<u64>]) -> Option<u64> {
    parts.iter().try_fold(0_u64, |sum, part| sum.checked_add((*part)?))
}

pub fn meminfo(root: &NodeRoot, machine: &mut Machine) -> Result<()> {
    let path = root.path("proc/meminfo");
    let file = KernelFile::read(path.clone())?;
    let bytes = |kibibytes: Option<u64>| kibibytes?.checked_mul(1024);
    let keys = [
        "MemTotal",
        "MemFree",
        "MemAvailable",
        "SwapTotal",
        "SwapFree",
        "SwapCached",
        "Hugetlb",
        "Zswap",
        "Zswapped",
        "Balloon",
    ];
    let [total, free, available, swap_total, swap_free, swap_cached, hugepages, zswap, zswapped, balloon] =
        file.keyed(keys)?.map(bytes);
    if sum(&[total, available]).is_none() && path.exists() {
        bail!("{}: it has no MemTotal and MemAvailable; is it truncated?", path.display());
    }
    let keys = [
        "Active(anon)",
        "Inactive(anon)",
        "Active(file)",
        "Inactive(file)",
        "Unevictable",
        "AnonPages",
        "Shmem",
        "Slab",
    ];
    let [active_anon, inactive_anon, active_file, inactive_file, unevictable, anon, shmem, slab] =
        file.keyed(keys)?.map(bytes);

    (machine.total, machine.free, machine.available) = (total, free, available);
    (machine.swap_total, machine.swap_free, machine.hugepages, machine.balloon) =
        (swap_total, swap_free, hugepages, balloon);
    machine.zswap = zswapped
        .zip(zswap)
        .filter(|&(stored, _)| stored > 0)
        .map(|(stored_bytes, ram_bytes)| CompressedSwap { stored_bytes, ram_bytes, free_bytes: None });
    let usage = &mut machine.root;
    usage.working_set = sum(&[active_anon, inactive_anon, active_file, unevictable.or(Some(0))]);
    usage.memory = sum(&[usage.working_set, inactive_file]);
    usage.page_cache = sum(&[active_file, inactive_file]);
    (usage.anon, usage.shmem, usage.unevictable, usage.swap_cached) = (anon, shmem, unevictable, swap_cached);
    usage.swap = swap_total.zip(swap_free).and_then(|(total, free)| total.checked_sub(free));
    let explained = sum(&[free, usage.memory, slab, hugepages.or(Some(0)), zswap.or(Some(0))]);
    machine.unaccounted = total.zip(explained).map(|(total, explained)| total.saturating_sub(explained));
    Ok(())
}

fn watermarks(root: &NodeRoot, page_size: u64) -> Result<Option<Watermarks>> {
    let zones = KernelFile::read(root.path("proc/zoneinfo"))?;
    // The trailing space tells a zone's `high` from a per-CPU `high:`.
    let over_zones = |name: &str| {
        let pages = zones
            .text
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix(name)?.trim().parse::<u64>().ok());
        pages.reduce(u64::saturating_add)?.checked_mul(page_size)
    };
    let min_free = KernelFile::read(root.path("proc/sys/vm/min_free_kbytes"))?
        .number()?
        .and_then(|kibibytes| kibibytes.checked_mul(1024));
    Ok(over_zones("min ").or(min_free).map(|min_bytes| Watermarks {
        min_bytes,
        low_bytes: over_zones("low "),
        high_bytes: over_zones("high "),
    }))
}

fn zram(root: &NodeRoot) -> Result<Option<CompressedSwap>> {
    let swaps = KernelFile::read(root.path("proc/swaps"))?;
    let mut all: Option<CompressedSwap> = None;
    for line in swaps.text.lines() {
        let [path, _kind, size, used, ..] = line.split_whitespace().collect::<Vec<&str>>()[..] else {
            continue;
        };
        let Some(device) = path
            .rsplit('/')
            .next()
            .filter(|name| name.strip_prefix("zram").is_some_and(|number| number.parse::<u32>().is_ok()))
        else {
            continue;
        };
        let stat = KernelFile::read(root.path(format!("sys/block/{device}/mm_stat")))?;
        let column = |index: usize| {
            stat.text
                .split_whitespace()
                .nth(index)
                .map_or(Ok(0), |word| stat.count(word).map(Option::unwrap_or_default))
        };
        let free = swaps
            .count(size)?
            .unwrap_or(0)
            .saturating_sub(swaps.count(used)?.unwrap_or(0))
            .saturating_mul(1024);
        let sum = all.get_or_insert(CompressedSwap { stored_bytes: 0, ram_bytes: 0, free_bytes: None });
        sum.stored_bytes = sum.stored_bytes.saturating_add(column(0)?);
        sum.ram_bytes = sum.ram_bytes.saturating_add(column(2)?);
        sum.free_bytes = Some(sum.free_bytes.unwrap_or(0).saturating_add(free));
    }
    Ok(all)
}
