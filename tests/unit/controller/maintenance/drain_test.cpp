#include "controller/maintenance/device_drain.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::maintenance {
namespace {

std::optional<HoldingClaim> claim_with(const Json& changes) {
  Json result{{"driver", "acme"}, {"pool", "node-1"}, {"device", "chip-1"}};
  result.update(changes);
  Json claim{{"metadata", {{"namespace", "team"}, {"name", "c"}}}};
  claim["status"]["allocation"]["devices"]["results"] = Json::array({result});
  return parse_holding_claim(claim, {"node-1", "acme", {"chip-1", "chip-1-part-0"}});
}

TEST_CASE("drain: a claim holds a covered device or a replica, but not by admin access") {
  for (const auto* device : {"chip-1", "chip-1-part-0", "chip-1-replica-12"})
    CHECK(claim_with({{"device", device}}));
  for (const auto* device : {"chip-10", "chip-1-part-1", "chip-10-replica-1", "chip-1-replica-x"})
    CHECK_FALSE(claim_with({{"device", device}}));
  CHECK_FALSE(claim_with({{"pool", "node-2"}}));
  CHECK_FALSE(claim_with({{"driver", "other"}}));
  CHECK_FALSE(claim_with({{"adminAccess", true}}));
}

TEST_CASE("drain: a claim tolerates the cordon as the scheduler would have it") {
  const auto tolerates = [](const Json& toleration) {
    return claim_with({{"tolerations", Json::array({toleration})}}).value().tolerates_cordon;
  };
  CHECK(tolerates({{"operator", "Exists"}}));
  CHECK(tolerates({{"key", "acme/cordoned"}, {"effect", "NoSchedule"}}));
  CHECK_FALSE(tolerates({{"key", "acme/degraded"}, {"operator", "Exists"}}));
  CHECK_FALSE(tolerates({{"operator", "Exists"}, {"effect", "NoExecute"}}));
}

TEST_CASE("drain: a pod that has come back to the device is not evicted again") {
  const NodePod pod{.meta = {{"team", "web"}, "uid"}, .claims = {"c"}};
  const HoldingClaim own{.name = {"team", "c"}, .belongs_to_pod = true};
  const HoldingClaim shared{.name = {"team", "c"}};
  auto tolerant = own;
  tolerant.tolerates_cordon = true;
  for (const auto& claim : {own, shared, tolerant})
    CHECK(why_eviction_is_futile(pod, {claim}, false).empty());
  CHECK(why_eviction_is_futile(pod, {own}, true).empty());
  CHECK(why_eviction_is_futile(pod, {shared}, true).find("shares the claim c") !=
        std::string::npos);
  CHECK(why_eviction_is_futile(pod, {tolerant}, true).find("tolerates") != std::string::npos);
  CHECK_FALSE(why_eviction_is_futile({.meta = {}, .is_static = true}, {}, false).empty());
  CHECK_FALSE(HoldingClaim{.name = {"other-team", "c"}}.is_used_by(pod));
}

}  // namespace
}  // namespace polydra::controller::maintenance
