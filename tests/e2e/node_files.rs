//! The readers of `/proc` and the cgroup tree, on layouts and devices that the captures lack.

use swapwarden::node::NodeRoot;
use swapwarden_core::base::api::{CompressedSwap, Limit, Watermarks};
use swapwarden_core::node::kube::{ContainerInfo, PodInfo};

use crate::support::{MIB, write};

#[test]
fn each_driver_and_runtime_is_found() {
    for (pod, container) in [
        (
            "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-poda_b.slice",
            "cri-containerd-c1.scope",
        ),
        ("kubepods.slice/kubepods-poda_b.slice", "crio-c1.scope"),
        ("kubepods/besteffort/poda-b", "c1"),
        ("kubepods/poda-b", "crio-c1"),
        ("kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-poda_b.slice", "cri-containerd-c1.scope"),
    ] {
        let root = tempfile::tempdir().unwrap();
        let pod = format!("sys/fs/cgroup/{pod}");
        write(&root, &format!("{pod}/memory.current"), "900\n");
        write(&root, &format!("{pod}/memory.stat"), "anon 500\ninactive_file 100\n");
        write(&root, &format!("{pod}/cgroup.events"), "populated 0\nfrozen 0\n");
        write(&root, &format!("{pod}/{container}/memory.swap.max"), "max\n");
        write(&root, &format!("{pod}/{container}/memory.swap.current"), "-4096\n");
        write(&root, &format!("{pod}/{container}/container/memory.swap.max"), "0\n");
        write(&root, &format!("{pod}/crio-conmon-c1.scope/memory.swap.max"), "0\n");

        let readings = NodeRoot::new(root.path()).read().unwrap();
        let found = &readings.pods["a-b"];
        assert_eq!((found.counters.working_set, found.counters.populated), (Some(800), Some(false)), "{pod}");
        assert_eq!(found.containers.keys().collect::<Vec<_>>(), ["c1"], "{pod}");
        assert_eq!(
            (found.containers["c1"].swap_limit, found.containers["c1"].swap),
            (Some(Limit::Bytes(0)), None),
            "crun's child cgroup binds"
        );
    }
}

/// A round guesses each container's cgroup from the last one's name, and lists the pod's only if that fails.
#[test]
fn a_sample_finds_listed_containers_under_any_runtime_and_stays_inside_each_pod() {
    let root = tempfile::tempdir().unwrap();
    write(&root, "proc/meminfo", "MemTotal: 4096 kB\nMemAvailable: 1024 kB\n");
    write(&root, "sys/fs/cgroup/kubepods/outside/memory.current", "9");
    let cases = [
        ("a1", "cri-containerd-a1.scope", Some(1)),
        ("b2", "cri-containerd-b2.scope", Some(2)),
        ("c3", "crio-c3.scope", Some(3)),
        ("d4", "d4", Some(4)),
        ("e5", "e5", Some(5)),
        ("../outside", "f6", None),
        ("gone", "g7", None),
    ];
    let pods = cases.iter().enumerate().map(|(index, (id, cgroup, _))| {
        let pod = format!("sys/fs/cgroup/kubepods/pod{index}");
        write(&root, &format!("{pod}/memory.current"), "100");
        write(&root, &format!("{pod}/{cgroup}/memory.current"), (index + 1).to_string());
        // Reading a sandbox would fail.
        write(&root, &format!("{pod}/sandbox/memory.current"), "malformed");
        let container = ContainerInfo { name: "app".into(), id: Some((*id).into()), ..Default::default() };
        let name = index.to_string();
        PodInfo { uid: name.clone(), name, containers: vec![container], ..Default::default() }
    });
    let sample = NodeRoot::new(root.path()).sample(Default::default(), None, pods.collect()).unwrap();
    let found = sample.pods.iter().map(|pod| pod.container("app").and_then(|one| one.memory));
    assert_eq!(found.collect::<Vec<_>>(), cases.map(|(.., bytes)| bytes));
}

#[test]
fn a_key_is_not_found_inside_another_and_an_error_names_its_file() {
    let root = tempfile::tempdir().unwrap();
    let stat = "sys/fs/cgroup/kubepods/pod1/memory.stat";
    write(
        &root,
        stat,
        "inactive_anon 1\nanon_thp 2\ninactive_file 4\nshmem_thp 8\ractive_file\t16\r\nanon 32",
    );
    let found = NodeRoot::new(root.path()).read().unwrap().pods["1"].counters.clone();
    assert_eq!((found.anon, found.shmem, found.page_cache), (Some(32), None, Some(20)));

    write(&root, stat, "anon \nshmem 1\n");
    let error = NodeRoot::new(root.path()).read().unwrap_err().to_string();
    assert!(error.contains(stat) && error.ends_with("is not a number"), "{error}");
}

#[test]
fn in_a_round_a_garbled_file_costs_only_its_pods_figures() {
    let root = tempfile::tempdir().unwrap();
    write(&root, "proc/meminfo", "MemTotal: 4096 kB\nMemAvailable: 1024 kB\n");
    let pods = [("garbled", "1x"), ("sound", "7")].map(|(name, text)| {
        write(&root, &format!("sys/fs/cgroup/kubepods/pod{name}/memory.current"), text);
        PodInfo { uid: name.into(), name: name.into(), ..Default::default() }
    });
    let sample = NodeRoot::new(root.path()).sample(Default::default(), None, pods.into()).unwrap();
    let [garbled, sound] = [0, 1].map(|index| sample.pods[index].counters.clone().unwrap());
    assert_eq!((garbled.memory, sound.memory), (None, Some(7)));
    assert!(garbled.unreadable.unwrap().contains("podgarbled/memory.current"));
}

#[test]
fn compressed_swap_zfs_and_watermarks_are_read() {
    let root = tempfile::tempdir().unwrap();
    write(
        &root,
        "proc/meminfo",
        "MemTotal: 4096 kB\r\nMemAvailable: 1024 kB\r\nZswap: 1 kB\r\nZswapped: 3 kB\r\n",
    );
    write(
        &root,
        "proc/swaps",
        "Filename Type Size Used Priority\n/dev/zram0 partition 3072 1024 100\n/swapfile file 9999 0 -2\n",
    );
    write(&root, "proc/vmstat", "pswpin 1\npswpout 2\nzswpin 10\nzswpout 20\n");
    write(&root, "sys/block/zram0/mm_stat", " 1000 300 400 0 400 1 2 3\n");
    write(&root, "proc/spl/kstat/zfs/arcstats", "name type data\nc_min 4 100\nsize 4 900\ndata_size 4 7\n");
    write(&root, "proc/zoneinfo", "Node 0\n  min 1\n  low 2\n  high 3\n    high: 99\n".repeat(2));
    write(&root, "sys/fs/cgroup/memory/memory.usage_in_bytes", "1");

    let machine = NodeRoot::new(root.path()).read().unwrap().machine;
    assert_eq!(
        machine.zram,
        Some(CompressedSwap { stored_bytes: 1000, ram_bytes: 400, free_bytes: Some(2 * MIB) })
    );
    assert_eq!(machine.zswap, Some(CompressedSwap { stored_bytes: 3072, ram_bytes: 1024, free_bytes: None }));
    assert_eq!((machine.swap_ins, machine.swap_outs), (Some(11), Some(22)));
    assert_eq!(machine.zfs_reclaimable, Some(800));
    assert_eq!(
        machine.watermarks,
        Some(Watermarks { min_bytes: 8192, low_bytes: Some(16384), high_bytes: Some(24576) })
    );
    assert_eq!((machine.cgroup_version, machine.swap_total), (Some(1), None));
}
