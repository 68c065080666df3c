// What --help says below each command's options.
#pragma once

namespace polydra::core::help {

inline constexpr const char* overview = R"(Examples:
  polydra devices     Which devices are here, are they healthy, and which pods use them?
  polydra claims      Why is my pod stuck?
  polydra doctor      What stops this node from working?

Every command but version takes --config and the settings in 'polydra serve --help'.
Exit status: 0 on success, 1 on failure, 2 for a wrong command line.)";

inline constexpr const char* serve =
    R"(A backend's setting is also a flag and a variable: chips in [backends.fake] is
--fake-chips and FAKE_CHIPS. 'polydra config check' lists them all.

Examples:
  polydra serve --kubeconfig /etc/kubernetes/kubelet.conf
  polydra serve --mode standalone --fake-chips 4)";

inline constexpr const char* devices =
    R"(Asks the running agent. If there is none, scans the machine directly and changes nothing.
A partition or tray is listed under its chip, if it is held or has a problem of its own.

Examples:
  polydra devices
  polydra devices --unhealthy
  polydra devices --name chip-3 --all
  polydra devices --watch
  polydra devices -o json | jq -r '.[] | select(.health != "healthy") | .name'

Exit status: 0 if the list was printed, whatever the devices' health; otherwise 1.)";

inline constexpr const char* devices_forget = R"(Examples:
  polydra devices forget chip-3
  polydra devices forget fake.polydra.dev/chip-3

Exit status: 1 if the device is unknown, present or held.)";

inline constexpr const char* devices_cordon =
    R"(Also covers the device's partitions and trays, and the rest of its board. Pods that have
the device keep it; 'kubectl polydra drain' evicts them. The cordon is stored on the node,
with who set it and when, and lasts through restarts and reboots until it is lifted.

Examples:
  sudo polydra devices cordon chip-3 --reason "RMA 4711"

Exit status: 1 if the device is unknown, or the cordon cannot be stored.)";

inline constexpr const char* devices_uncordon =
    R"(Lifts a cordon, whether it was set here, by 'kubectl polydra' or by the controller.

Examples:
  sudo polydra devices uncordon chip-3

Exit status: 1 if the device is unknown, or is covered only by another device's cordon.)";

inline constexpr const char* devices_reset =
    R"(Refuses if a claim holds the device, a share of it, or a device that overlaps it.
Standalone mode has no claims, so there it refuses if a process has the device open.
Give it the agent's configuration, and run it as root or in the agent's container.

Examples:
  sudo polydra devices reset chip-3
  sudo polydra devices reset fake.polydra.dev/chip-3

Exit status: 1 if the device is unknown or in use, or its backend cannot reset it.)";

inline constexpr const char* claims =
    R"(A claim is preparing, prepared, releasing, or failing while its pod cannot start.
Only a running agent knows which claims fail. A pod that is not scheduled yet has no
claim here; 'kubectl polydra why POD' says why.

Examples:
  polydra claims
  polydra claims -o json | jq '.[] | select(.problem != "")'

Exit status: 0 if the list was printed, whatever the claims' state; otherwise 1.)";

inline constexpr const char* claims_forget = R"(Examples:
  polydra claims forget 6f1c0d9e-5a3b-4c7e-9d21-8b0e4f6a7c35

Exit status: 1 if the claim is unknown, or the kubelet still uses it.)";

inline constexpr const char* doctor =
    R"(Changes nothing. Give it the agent's configuration, and run it as root or in the
agent's container. A check whose input is not visible from there is skipped.

Examples:
  sudo polydra doctor
  kubectl polydra doctor --node NODE
  polydra doctor -o json | jq '.findings[] | select(.status == "failed")'

Exit status: 1 if a check failed; warnings and skipped checks leave it 0.)";

inline constexpr const char* bundle =
    R"(A gzipped tar with the versions, doctor's findings, the devices, claims and settings, each
device's PCI attributes, and the service's journal. Secrets are left out, and tenants'
names become pseudonyms. Its README has the details. Give it the agent's configuration,
and run it as root. For an agent in a pod, use 'kubectl polydra bundle' instead.

Examples:
  sudo polydra bundle -f report.tgz
  sudo polydra bundle | tar -xzO polydra-bundle/README

Exit status: 0 if the archive was written, even if it lacks a part; otherwise 1.)";

inline constexpr const char* config_check =
    R"(A backend's setting is also a flag and a variable: chips in [backends.fake] is
--fake-chips and FAKE_CHIPS. The text that is printed is itself a valid file.

Examples:
  polydra config check
  polydra config check --config new.toml && sudo mv new.toml /etc/polydra/config.toml
  polydra config check -o json | jq '.settings["state_dir"]'

Exit status: 1 if a setting is wrong or a backend cannot start.)";

inline constexpr const char* backend_check =
    R"(Runs the library in the real host process, read-only, and explains each failure.
The checks that prepare or reset devices run only with --prepare or --allow-side-effects,
or if the backend is a simulated one. Checks that need devices are skipped if it finds none.
The setting chips of NAME.so is the flag --NAME-chips.

Examples:
  polydra backend check build/npu.so
  polydra backend check build/npu.so --host-root tests/two-cards --prepare
  polydra backend check /usr/lib/dra-backends/fake.so --fake-chips 4 -o json

Exit status: 1 if a check failed; warnings and skipped checks leave it 0.)";

inline constexpr const char* backend_try =
    R"(Takes one claim through the agent's own prepare and unprepare, with no cluster and with
scratch directories, and prints each call and the CDI spec. DEVICE is a name or a hardware
id. The setting chips of NAME.so is the flag --NAME-chips.

A backend that could change this machine's real devices runs only with --allow-side-effects,
and then never on a device that the agent has given to a claim.

Examples:
  polydra backend try fake.so chip-0 --fake-chips 2 --parameter note=hello
  polydra backend try fake.so chip-0 --fake-chips 1 --fake-shares 4 -o json
  polydra backend try build/npu.so npu-0 npu-1 --host-root tests/two-cards
  sudo polydra backend try npu.so npu-0 --allow-side-effects --reset

Exit status: 1 if the trial is refused, or the claim cannot be prepared or unprepared.)";

inline constexpr const char* backend_release =
    R"(The agent lets the backend's calls end and closes it, so that it has no device or kernel
module open. It opens the backend again when this command ends. Meanwhile its devices
are unknown, and get no new pod. Running pods keep theirs, and their own handles.

Examples:
  sudo polydra backend release npu -- sh -c 'modprobe -r npu && modprobe npu'

Exit status: that of COMMAND, or 1 if the backend could not be released.)";

inline constexpr const char* version = R"(Examples:
  polydra version)";

inline constexpr const char* probe =
    R"(Asks the agent that listens in probe_dir, or else in state_dir, and loads no backend.
Two agents overlap during an upgrade, so give each a probe_dir of its own.

Examples:
  polydra probe
  polydra probe --ready

Exit status: 1 if no agent answers, or the agent has a problem that a restart would fix.
With --ready, 1 if the agent is not ready.)";

}  // namespace polydra::core::help
