// Pods that wait for a node pool.
#pragma once

#include "controller/node_pools/design/keys.hpp"
#include "controller/objects/meta.hpp"

namespace polydra::controller::pools {

/// The pod of index 0 of the JobSet team/train.
inline Json tpu_pod(const std::string& accelerator = "tpu-v5p-slice",
                    const std::string& topology = "2x2x2", const Json& chips = 4) {
  auto pod = Json::parse(R"({"metadata": {"name": "leader", "namespace": "team",
      "ownerReferences": [{"kind": "Job", "name": "train-w-0", "uid": "1", "controller": true}]}})");
  pod["metadata"]["labels"][keys::job_set_name] = "train";
  pod["metadata"]["annotations"][keys::completion_index] = "0";
  pod["spec"]["nodeSelector"] = {{keys::accelerator, accelerator}, {keys::topology, topology}};
  pod["spec"]["containers"][0]["resources"]["limits"]["google.com/tpu"] = chips;
  return pod;
}

/// Applies a JSON merge patch.
inline Json patched(Json object, const std::string& patch) {
  object.merge_patch(Json::parse(patch));
  return object;
}

}  // namespace polydra::controller::pools
