#include "controller/node_labels/features.hpp"
#include "unit/catch.hpp"
#include "unit/temporary_dir.hpp"

namespace polydra::controller {
namespace {

void put(const core::fs::path& file, std::string_view text) {
  core::fs::create_directories(file.parent_path());
  core::replace_file(file, text, core::Sync::no);
}

TEST_CASE("node labels: accelerators on the PCI bus have one, and other devices none") {
  const core::TemporaryDir sys;
  CHECK(pci_labels(sys.path).empty());
  const std::vector<std::array<const char*, 3>> devices{
      {"0000:01:00.0", "0x120000\n", "0x1e52\n"},
      {"0000:02:00.0", "0x120000\n", "0x1ed2\n"},
      {"0000:03:00.0", "0x020000\n", "0x8086\n"},
      {"0000:04:00.0", "", ""},
      {"0000:05:00.0", "0x030200\n", "0x10de\n"},
      {"0000:06:00.0", "0x120000\n", "0x1002\n"},
      // An NVSwitch, and the audio function of a graphics card.
      {"0000:07:00.0", "0x068000\n", "0x10de\n"},
      {"0000:08:00.1", "0x040300\n", "0x1002\n"}};
  for (const auto& [address, code, vendor] : devices) {
    put(sys.path / "bus/pci/devices" / address / "class", code);
    put(sys.path / "bus/pci/devices" / address / "vendor", vendor);
  }
  CHECK(pci_labels(sys.path) ==
        TextMap{{"feature.node.kubernetes.io/pci-0302_10de.present", "true"},
                {"feature.node.kubernetes.io/pci-1200_1002.present", "true"},
                {"feature.node.kubernetes.io/pci-1200_1e52.present", "true"},
                {"feature.node.kubernetes.io/pci-1200_1ed2.present", "true"}});
}

TEST_CASE("node labels: only the agent's own files count, until they expire") {
  const core::TemporaryDir features;
  put(features.path / "polydra-a", "# +expiry-time=1970-01-01T00:01:40Z\na.example/count=2\n");
  put(features.path / ".polydra-b", "b.example/half=written\n");
  put(features.path / "other", "c.example/foreign=true\n");
  CHECK(agent_labels(features.path, 100) == TextMap{{"a.example/count", "2"}});
  CHECK(agent_labels(features.path, 101).empty());
}

TEST_CASE("node labels: the controller changes only what it has applied itself") {
  struct Case {
    const char* name;
    TextMap labels;
    const char* applied;
    TextMap reported;
    TextMap labels_after;
    const char* applied_after;
  };
  const TextMap one{{"a.io/n", "1"}};
  const TextMap ours{{"feature.node.kubernetes.io/x", "1"}, {"polydra.dev/tt.count", "1"}};
  const TextMap role{{"node-role.kubernetes.io/control-plane", ""}};
  const std::vector<Case> table{
      {"a new label", {}, "", one, one, "a.io/n"},
      {"a changed one", {{"a.io/n", "0"}}, "a.io/n", one, one, "a.io/n"},
      {"one that someone has removed", {}, "a.io/n", one, one, "a.io/n"},
      {"one that is no longer reported", one, "a.io/n", {}, {}, ""},
      {"someone else's", {{"a.io/n", "0"}}, "", one, {{"a.io/n", "0"}}, ""},
      {"the project's", {}, "", ours, ours, "feature.node.kubernetes.io/x,polydra.dev/tt.count"},
      {"reserved and invalid ones",
       {},
       "",
       {{"node-restriction.kubernetes.io/pool", "secure"},
        {"x.k8s.io/a", "1"},
        {"polydra.dev/skip-rollout", "true"},
        {"bare", "1"},
        {"a.io/space", "a b"}},
       {},
       ""},
      {"a reserved one that the annotation claims",
       role,
       "node-role.kubernetes.io/control-plane",
       {},
       role,
       ""},
  };
  for (const auto& row : table) {
    INFO(row.name);
    Json node;
    node["metadata"] = {{"labels", row.labels},
                        {"annotations", {{applied_labels_annotation, row.applied}}}};
    if (const auto patch = label_patch(parse_meta(node), row.reported); !patch.is_null())
      node.merge_patch(patch);
    const auto patched = parse_meta(node);
    CHECK(patched.labels == row.labels_after);
    CHECK(patched.annotation(applied_labels_annotation) == row.applied_after);
    CHECK(label_patch(patched, row.reported).is_null());
  }
}

}  // namespace
}  // namespace polydra::controller
