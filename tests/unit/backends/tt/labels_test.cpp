#include "tt/machine.hpp"
#include "unit/catch.hpp"

namespace polydra::tt {
namespace {

using Labels = std::map<std::string, std::string>;

Labels labels_of(const HostRecord& record) {
  Labels labels;
  const dra_label_sink sink{sizeof sink, &labels,
                            [](const dra_label_sink* out, const char* key, const char* value) {
                              static_cast<Labels*>(out->context)->emplace(key, value);
                            }};
  publish_labels({.functions = {{}}, .host_record = record}, LabelSink(&sink));
  return labels;
}

TEST_CASE("tt: the names of groups and pods become label values as in tt-feature-discovery") {
  const auto pod_label = [](const std::string& group, const std::string& pod) {
    return labels_of({.group = {group}, .pod = {pod}}).at("tenstorrent.com/fabric.pod");
  };
  CHECK(pod_label("Hall/SC36_4x4 (2)", "pod_2") == "hall-sc36_4x4-2-pod_2");
  CHECK(pod_label("", "pod_2") == "pod_2");
  CHECK(pod_label(std::string(60, 'a') + "/row", "pod_2") == "row-pod_2");
  CHECK(pod_label("row", std::string(62, 'a') + "_b") == std::string(62, 'a'));
}

TEST_CASE("tt: a group without a name has only Polydra's label to tell it from others") {
  const auto labels = labels_of({.group = {"", {"b", "A.example.com", "c"}}});
  CHECK(labels.at("polydra.dev/tt.host-group") == "a.example.com");
  CHECK(labels.at("tenstorrent.com/fabric.group-size") == "3");
  CHECK_FALSE(labels.contains("tenstorrent.com/fabric.group"));
  CHECK_FALSE(labels_of({}).contains("polydra.dev/tt.host-group"));
}

}  // namespace
}  // namespace polydra::tt
