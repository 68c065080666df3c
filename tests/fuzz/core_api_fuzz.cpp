// What the API server sends, and through it tenants: a claim ends as a record or as an error.
#include <cstdlib>

#include "core/base/json.hpp"
#include "core/claims/cdi/claim_specs.hpp"
#include "core/claims/prepare/plan.hpp"
#include "core/devices/cluster/claim_status.hpp"
#include "core/devices/cluster/resource_json.hpp"
#include "core/kube/watch.hpp"

using namespace polydra::core;

namespace {

void prepare(Claim claim) {
  static const Snapshot snapshot{
      .devices = {{{.hardware_id = "id", .name = "chip", .shareable = true}}}};
  static const Description backend{.parameters = {{"text"},
                                                  {"number", OptionType::integer},
                                                  {"truth", OptionType::boolean},
                                                  {"list", OptionType::list},
                                                  {"nested.text"}},
                                   .kinds = {{"", "Config"}}};
  claim.ref.uid = "uid";
  const auto record = plan_record(claim, {"driver", "node", snapshot, backend});
  ClaimEdits edits;
  for (const auto& device : record.devices) {
    edits.devices.push_back({.env = device.parameters});
    edits.requests[device.request] = {};
  }
  for (const auto& [file, spec] : ClaimSpecs("/cdi", "driver", "node").render(record, edits)) {
    const auto json = Json::parse(spec);
    for (const auto& device : items_of(json, "devices")) {
      if (member(device, "containerEdits").size() != 1)
        std::abort();  // Variables, and nothing else.
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view text(data, size);
  try {
    const auto json = parse_json(text, "it");
    slice_from_json(json);
    prepare(claim_from_json(json));
  } catch (const Error&) {
  }
  try {
    claim_status_update(text, R"({"status":{"devices":[{"driver":"driver","pool":"node"}]}})",
                        "driver", "node");
  } catch (const Error&) {
  }
  for (const auto* fields : {"", "metadata spec{devices{name}} status{conditions[type=Ready]}"}) {
    try {
      WatchDecoder decoder({fields, 512});
      decoder.feed(text.substr(0, size / 2));
      decoder.feed(text.substr(size / 2));
    } catch (const Error&) {
    }
  }
  return 0;
}
