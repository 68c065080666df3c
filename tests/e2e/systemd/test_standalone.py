"""Real Podman, with the agent in its sandbox."""

from harness.fabric_agent import FabricAgent, t3k
from harness.nvidia_host import NVIDIA
from harness.service import STANDALONE
from harness.vm import OUTSIDE
from harness.waiting import wait_for

PORTS = "acme.example.com"


def test_containers_get_devices_also_after_a_reboot(vm, service):
    service.start(STANDALONE)
    chip = "--device polydra.dev/fake=chip-1 --user 1000"
    assert service.podman(chip, "echo >/dev/fake/1; ls /dev/fake") == "1"
    vm.run("systemctl enable polydra")
    vm.reboot()
    assert service.podman("--device polydra.dev/fake=all", "echo $FAKE_VISIBLE_CHIPS") == "0,1"


def test_a_hot_plugged_device_keeps_its_name_under_another_number(vm, service):
    def plug(number):
        vm.monitor.call("device_add", driver="virtserialport", id="port", name="S1", nr=number)
        service.wait_for_device(PORTS, "acme-5")

    def unplug():
        vm.monitor.call("device_del", id="port")
        service.wait_for_device(PORTS, "acme-5", present=False)

    service.start(STANDALONE)
    vm.run("install -m 644 /mnt/port.so /usr/lib/dra-backends/")
    for number in (5, 7):
        plug(number)
        script = "echo /dev/vport*; : </dev/vport2p" + str(number)
        seen = service.podman("--device example.com/acme=acme-5", script)
        assert seen == f"/dev/vport2p{number}"
        unplug()
    assert "uevent:polydra" in vm.run("ss -a -f netlink")
    vm.run("rm /usr/lib/dra-backends/port.so")


def test_every_backend_works_in_the_sandbox(vm, service, vendors, tt_host):
    fabric = FabricAgent(t3k(tt_host))
    try:
        vm.run("mkdir -p /etc/kubernetes; sysctl net.ipv4.tcp_slow_start_after_idle=1")
        address = f'backends.tt.fabric_address = "{OUTSIDE}:{fabric.port}"'
        service.start(f'mode = "standalone"\n{address}\n{vendors}')
        wait_for(lambda: fabric.calls, "the backend to ask the fabric agent", timeout=120)
        for driver in ("tpu.google.com", "tenstorrent.com", "npu.furiosa.ai"):
            service.wait_for_device(driver, "all")

        kinds = ["google.com/tpu=all", "tenstorrent.com/chip=tt-0", "furiosa.ai/npu=npu0"]
        script = "echo /dev/vfio/[0-9] /dev/tenstorrent/* /dev/rngd/*mgmt"
        seen = service.podman(" ".join(f"--device {kind}" for kind in kinds), script).split()
        assert seen == [
            *(f"/dev/vfio/{number}" for number in range(4)),
            "/dev/tenstorrent/0",
            "/dev/rngd/npu0mgmt",
        ]
        tuned = vm.run("""cat /proc/sys/net/{core/optmem_max,ipv4/tcp_slow_start_after_idle} \
            /sys/module/tcp_cubic/parameters/hystart_detect \
            /sys/module/vfio_iommu_type1/parameters/allow_unsafe_interrupts""")
        assert tuned.split() == ["131072", "0", "2", "Y"]

        features = "/etc/kubernetes/node-feature-discovery/features.d"
        vm.run(f"mkdir -p {features}")
        vm.wait_until(f"grep polydra.dev/tpu.count=4 {features}/polydra-tpu")
        assert service.journal("-p warning") == ""
    finally:
        fabric.stop()


def test_the_nvidia_drop_in_lets_the_agent_make_missing_nodes(vm, service):
    vm.run("rm -rf /srv/nvidia; cp -a /mnt/nvidia /srv/; rm /srv/nvidia/dev/nvidia-uvm")
    service.start('mode = "standalone"\nhost_root = "/srv/nvidia"\n')
    service.wait_for_journal("/dev/nvidia-uvm is missing")

    vm.run("""mkdir -p /run/systemd/system/polydra.service.d
              cd /run/systemd/system/polydra.service.d
              ln -s /usr/share/polydra/systemd/nvidia{,-admin}.conf .
              systemctl daemon-reload
              systemctl restart polydra""")
    service.wait_for_journal("made the device node /dev/nvidia-uvm")
    made = vm.run("stat -c '%F %Hr %g %a' /srv/nvidia/dev/nvidia-uvm")
    assert made == "character special file 509 44 666"
    service.wait_for_device(NVIDIA, "all")
    assert "modprobe@nvidia_uvm.service" in service.show("Wants")
