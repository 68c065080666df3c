#include "core/devices/publish/scheduler_bugs.hpp"

#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TEST_CASE("a server's version is read whatever its distribution adds") {
  for (const auto* text : {"v1.36.1", "v1.36.1-gke.200", "v1.36.1+k3s1", "v1.36.1-eks-a1b2c3"})
    CHECK(parse_kubernetes_version(text) == KubernetesVersion{1, 36, 1});
  for (const auto* text : {"", "v1.36", "1.36.1", "v1.x.1", "v1.36.1.2"})
    CHECK_FALSE(parse_kubernetes_version(text));
}

TEST_CASE("counters are a hazard on the releases that they crash, and on an unknown one") {
  for (const auto* text : {"v1.35.0", "v1.35.5", "v1.36.0-rc.1", "v1.36.1", "unknown"})
    CHECK(counter_panic(parse_kubernetes_version(text)));
  for (const auto* text : {"v1.34.9", "v1.35.6", "v1.35.10", "v1.36.2", "v1.37.0"})
    CHECK_FALSE(counter_panic(parse_kubernetes_version(text)));
}

TEST_CASE("each release is warned of its own bugs") {
  CHECK(sharing_bug({1, 34, 3}));
  CHECK_FALSE(sharing_bug({1, 35, 0}));
  const auto bugs_of = [](const KubernetesVersion& version, std::size_t drivers) {
    std::string found;
    for (const auto& bug : counter_bugs(version, drivers)) {
      for (const auto* sign : {"admin access", "matchAttribute", "confuses", "slows"}) {
        if (bug.effect.find(sign) != std::string::npos) found += std::string(sign) + ";";
      }
    }
    return found;
  };
  CHECK(bugs_of({1, 34, 3}, 2) == "admin access;matchAttribute;");
  CHECK(bugs_of({1, 35, 6}, 1) == "admin access;matchAttribute;slows;");
  CHECK(bugs_of({1, 36, 2}, 2) == "admin access;matchAttribute;confuses;");
  CHECK(bugs_of({1, 36, 3}, 2) == "admin access;confuses;");
  CHECK(bugs_of({1, 36, 4}, 2) == "admin access;");
}

}  // namespace
}  // namespace polydra::core
