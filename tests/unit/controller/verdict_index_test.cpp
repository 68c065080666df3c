#include "controller/eviction/verdict.hpp"
#include "unit/catch.hpp"

namespace polydra::controller::eviction {
namespace {

template <class Object>
void put(Objects<Object>& objects, const std::string& key, Object object) {
  objects[key] = std::make_shared<const Object>(std::move(object));
}

/// The pods "ns/0" to "ns/19", each of which holds the device of the pool of its number.
struct JudgedCluster {
  Objects<ExtendedPod> pods, known_pods;
  Objects<AllocatedClaim> claims, known_claims;
  Objects<DeviceSlice> slices, known_slices;
  Objects<TaintRule> rules, known_rules;
  Objects<ClassSelectors> classes, known_classes;
  VerdictIndex index;

  JudgedCluster() {
    for (int number = 0; number < 20; ++number) {
      const auto name = std::to_string(number);
      put(pods, "ns/" + name, {{{"ns", name}, "uid-" + name}, name});
      allocate(name, name);
      publish(name, "good");
    }
    REQUIRE(judged() == 20);
  }

  void allocate(const std::string& name, const std::string& pool) {
    put(claims, "ns/" + name,
        {.meta = {{"ns", name}},
         .devices = {{"request", "d", pool, "chip"}},
         .controlling_pod = "uid-" + name});
  }

  void publish(const std::string& pool, const std::string& state, std::int64_t generation = 1) {
    PublishedDevice device{"chip"};
    if (!state.empty()) device.attributes["state"] = {.text = state};
    put(slices, fmt::format("{}-{}", pool, generation), {"d", pool, generation, "", {device}});
  }

  void add_rule(const std::string& name, TaintRule rule) {
    rule.meta.name = name;
    rule.taint = {"key", "", "NoExecute"};
    put(rules, name, std::move(rule));
  }

  std::size_t judged() {
    return index.apply({update_copy(known_pods, pods), update_copy(known_claims, claims),
                        update_copy(known_slices, slices), update_copy(known_rules, rules),
                        update_copy(known_classes, classes)});
  }

  [[nodiscard]] std::string candidates() const {
    std::vector<std::string> names;
    for (const auto& entry : index.candidates()) names.push_back(entry.second.pod->meta.name);
    return join(names, " ");
  }
};

std::vector<cel::Selector> if_state_is(const std::string& state) {
  return {cel::Selector(fmt::format("device.attributes['d'].state == '{}'", state))};
}

TEST_CASE("a slice's change is judged only for the pods of its pool") {
  JudgedCluster cluster;
  cluster.add_rule("bad", {.meta = {}, .taint = {}, .selectors = if_state_is("bad")});
  CHECK(cluster.judged() == 20);
  cluster.publish("3", "bad");
  CHECK(cluster.judged() == 1);
  CHECK(cluster.candidates() == "3");

  SECTION("a newer generation voids the slice for as long as it exists") {
    cluster.publish("3", "good", 2);
    CHECK(cluster.judged() == 1);
    CHECK(cluster.candidates().empty());
    cluster.slices.erase("3-2");
    CHECK(cluster.judged() == 1);
    CHECK(cluster.candidates() == "3");
  }
  SECTION("a new list with the same content costs nothing") {
    for (auto& entry : cluster.slices) put(cluster.slices, entry.first, *entry.second);
    CHECK(cluster.judged() == 0);
  }
  SECTION("a claim that moves is judged with its new pool") {
    cluster.allocate("3", "4");
    CHECK(cluster.judged() == 1);
    CHECK(cluster.candidates().empty());
    cluster.publish("3", "good");
    CHECK(cluster.judged() == 0);
    cluster.publish("4", "bad");
    CHECK(cluster.judged() == 2);
    CHECK(cluster.candidates() == "3 4");
  }
  SECTION("the verdict goes with the pod, the claim, the slice or the rule") {
    const int gone = GENERATE(0, 1, 2, 3);
    if (gone == 0) cluster.pods.erase("ns/3");
    if (gone == 1) cluster.claims.erase("ns/3");
    if (gone == 2) cluster.slices.erase("3-1");
    if (gone == 3) cluster.rules.clear();
    cluster.judged();
    CHECK(cluster.candidates().empty());
  }
}

TEST_CASE("a rule for one pool, and its class, are judged only for that pool's pods") {
  JudgedCluster cluster;
  cluster.add_rule("one", {.meta = {}, .taint = {}, .pool = "7", .class_name = "class"});
  CHECK(cluster.judged() == 1);
  CHECK(cluster.index.problems().contains("one"));
  put(cluster.classes, "unused", {});
  CHECK(cluster.judged() == 0);
  put(cluster.classes, "class", {if_state_is("good")});
  CHECK(cluster.judged() == 1);
  CHECK(cluster.candidates() == "7");
  CHECK(cluster.index.problems().empty());
}

TEST_CASE("a rule's failure on a device is remembered until that device changes") {
  JudgedCluster cluster;
  cluster.add_rule("bad", {.meta = {}, .taint = {}, .selectors = if_state_is("bad")});
  cluster.publish("5", "");
  cluster.judged();
  cluster.publish("6", "fine");
  CHECK(cluster.judged() == 1);
  CHECK(cluster.index.problems().contains("bad"));
  cluster.publish("5", "good");
  CHECK(cluster.judged() == 1);
  CHECK(cluster.index.problems().empty());
}

}  // namespace
}  // namespace polydra::controller::eviction
