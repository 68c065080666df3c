#include "core/wire/payloads.hpp"

#include "core/model/json.hpp"

namespace polydra::core {

POLYDRA_DEFINE_JSON(OpenRequest, backend_name, driver_name, node_name, host_root, state_dir,
                    plugin_dir, read_only, settings)
POLYDRA_DEFINE_JSON(SurveyRequest, node_labels)
POLYDRA_DEFINE_JSON(SurveyResult, survey, failure, wants_node_labels)

template <class Payload>
std::string encode(const Payload& payload) {
  std::string bytes;
  nlohmann::json::to_msgpack(nlohmann::json(payload), bytes);
  return bytes;
}

template <class Payload>
Payload decode(const std::string& bytes) {
  return nlohmann::json::from_msgpack(bytes).get<Payload>();
}

#define POLYDRA_PAYLOAD(Type)               \
  template std::string encode(const Type&); \
  template Type decode(const std::string&);

POLYDRA_PAYLOAD(Description)
POLYDRA_PAYLOAD(OpenRequest)
POLYDRA_PAYLOAD(SurveyRequest)
POLYDRA_PAYLOAD(SurveyResult)
POLYDRA_PAYLOAD(Holding)
POLYDRA_PAYLOAD(HoldingEdits)
POLYDRA_PAYLOAD(std::vector<Holding>)
POLYDRA_PAYLOAD(std::vector<Usage>)
POLYDRA_PAYLOAD(std::vector<Reading>)
POLYDRA_PAYLOAD(TextMap)
POLYDRA_PAYLOAD(std::vector<std::string>)
POLYDRA_PAYLOAD(std::int64_t)

}  // namespace polydra::core
