// The test NVML's MIG mode and instances.
#include "state.hpp"

namespace test_nvml {
namespace {

// These are the compute instance profiles' numbers of slices, by index.
constexpr std::array<U32, 7> compute_slices{1, 2, 3, 4, 7, 8, 6};

const Json& profile_with(const Call& call, const char* key, U32 value) {
  for (const auto& profile : call.fact("profiles")) {
    if (profile.at(key) == value) return profile;
  }
  throw Refusal{Result::not_supported};
}

Json& instances_of(const Call& call) {
  if (call.fact("mig_mode") != 1) throw Refusal{Result::not_supported};
  return call.gpu().at("instances");
}

std::string where(const Call& call) {
  const auto gpu = "minor=" + call.fact("minor").dump();
  return call.target.gpu_instance < 0 ? gpu
                                      : gpu + " gi=" + std::to_string(call.target.gpu_instance);
}

void erase(Json& list, const Json& item) { list.erase(std::find(list.begin(), list.end(), item)); }

int lowest_free_id(const Json& list, int id) {
  while (std::any_of(list.begin(), list.end(), [&](const Json& one) { return one.at("id") == id; }))
    ++id;
  return id;
}

void require_unused(const Call& call) {
  if (is_monitoring(call.target.gpu) || call.gpu_instance().value("in_use", false))
    throw Refusal{Result::in_use};
}

}  // namespace

NVML_CALL(nvmlDeviceGetMigMode, device, (Device device, U32* current, U32* pending),
          { *current = *pending = call.fact("mig_mode"); })

NVML_CALL(nvmlDeviceSetMigMode, device, (Device device, U32 mode, Result* activation), {
  call.changed("SetMigMode " + where(call) + " mode=" + std::to_string(mode));
  if (!call.gpu().at("instances").empty() || is_monitoring(call.target.gpu))
    throw Refusal{Result::in_use};
  const bool is_at_once = call.fact("compute_capability").at(0) >= 9;
  *activation = call.gpu().value("in_use", false) ? Result::in_use
                : is_at_once                      ? Result::success
                                                  : Result::reset_required;
  if (*activation == Result::success) call.gpu()["mig_mode"] = mode;
})

NVML_CALL(nvmlDeviceGetGpuInstanceProfileInfo, device,
          (Device device, U32 index, GpuInstanceProfile* info), {
            const auto& profile = profile_with(call, "index", index);
            *info = {profile.at("id"),
                     0,
                     profile.at("slices"),
                     profile.at("instances"),
                     profile.at("multiprocessors"),
                     profile.at("copy_engines"),
                     profile.at("decoders"),
                     profile.at("encoders"),
                     profile.at("jpeg"),
                     profile.at("ofa"),
                     profile.at("memory_mib")};
          })

NVML_CALL(nvmlDeviceGetGpuInstancePossiblePlacements_v2, device,
          (Device device, U32 id, Placement* placements, U32* count), {
            const auto& profile = profile_with(call, "id", id);
            *count = 0;
            for (const auto& start : profile.at("starts"))
              placements[(*count)++] = {start, profile.at("size")};
          })

NVML_CALL(nvmlDeviceGetGpuInstances, device, (Device device, U32 id, void** handles, U32* count), {
  *count = 0;
  for (const auto& instance : instances_of(call)) {
    if (instance.at("profile") == id)
      handles[(*count)++] = handle_for({call.target.gpu, instance.at("id")});
  }
})

NVML_CALL(nvmlDeviceGetGpuInstanceById, device, (Device device, int id, void** handle), {
  call.target.gpu_instance = id;
  *handle = handle_for({call.target.gpu, call.gpu_instance().at("id")});
})

NVML_CALL(nvmlGpuInstanceGetInfo, handle, (GpuInstance handle, GpuInstanceInfo* info), {
  const auto& instance = call.gpu_instance();
  const auto& profile = profile_with(call, "id", instance.at("profile"));
  *info = {static_cast<Device>(handle_for({call.target.gpu})),
           instance.at("id"),
           instance.at("profile"),
           {instance.at("start"), profile.at("size")}};
})

NVML_CALL(nvmlDeviceGetMaxMigDeviceCount, device, (Device device, U32* count),
          { *count = call.fact("mig_mode") == 1 ? 7 : 0; })

NVML_CALL(nvmlDeviceGetMigDeviceHandleByIndex, device, (Device device, U32 index, void** handle), {
  U32 position = 0;
  for (const auto& instance : instances_of(call)) {
    for (const auto& compute : instance.at("computes")) {
      if (position++ == index)
        *handle = handle_for({call.target.gpu, instance.at("id"), compute.at("id")});
    }
  }
  if (index >= position) throw Refusal{Result::not_found};
})

NVML_CALL(nvmlDeviceGetGpuInstanceId, device, (Device device, U32* id),
          { *id = call.gpu_instance().at("id"); })
NVML_CALL(nvmlDeviceGetComputeInstanceId, device, (Device device, U32* id),
          { *id = call.compute_instance().at("id"); })

NVML_CALL(nvmlDeviceGetAttributes_v2, device, (Device device, MigAttributes* attributes), {
  const auto& profile = profile_with(call, "id", call.gpu_instance().at("profile"));
  const U32 all = profile.at("slices");
  const U32 own = call.compute_instance().value("slices", all);
  *attributes = {
      profile.at("multiprocessors").get<U32>() * own / all, {}, all, own, profile.at("memory_mib")};
})

NVML_CALL(nvmlDeviceCreateGpuInstanceWithPlacement, device,
          (Device device, U32 id, const Placement* placement, void** handle), {
            auto& instances = instances_of(call);
            for (const auto& other : instances) {
              const U32 start = other.at("start");
              const U32 size = profile_with(call, "id", other.at("profile")).at("size");
              if (start < placement->start + placement->size && placement->start < start + size)
                throw Refusal{static_cast<Result>(23)};
            }
            const int own_id = lowest_free_id(instances, 1);
            instances.push_back({{"id", own_id},
                                 {"profile", id},
                                 {"start", placement->start},
                                 {"computes", Json::array()}});
            call.changed("CreateGpuInstanceWithPlacement " + where(call) + " id=" +
                         std::to_string(id) + " start=" + std::to_string(placement->start) +
                         " size=" + std::to_string(placement->size));
            *handle = handle_for({call.target.gpu, own_id});
          })

NVML_CALL(nvmlGpuInstanceGetComputeInstanceProfileInfo, handle,
          (GpuInstance handle, U32 index, U32 /*engines*/, ComputeInstanceProfile* info), {
            const auto& profile = profile_with(call, "id", call.gpu_instance().at("profile"));
            if (index >= compute_slices.size() || compute_slices.at(index) > profile.at("slices"))
              throw Refusal{Result::not_supported};
            *info = {index, compute_slices.at(index), 1, 14 * compute_slices.at(index), {}};
          })

NVML_CALL(nvmlGpuInstanceCreateComputeInstance, handle, (GpuInstance handle, U32 id, void** made), {
  auto& computes = call.gpu_instance().at("computes");
  const int own_id = lowest_free_id(computes, 0);
  const auto uuid = "MIG-made-" + std::to_string(call.machine.at("changes").size());
  computes.push_back({{"id", own_id}, {"uuid", uuid}, {"slices", compute_slices.at(id)}});
  call.changed("CreateComputeInstance " + where(call) + " id=" + std::to_string(id));
  *made = handle_for({call.target.gpu, call.target.gpu_instance, own_id});
})

NVML_CALL(nvmlGpuInstanceGetComputeInstanceById, handle, (GpuInstance handle, int id, void** found),
          {
            call.target.compute_instance = id;
            *found = handle_for(
                {call.target.gpu, call.target.gpu_instance, call.compute_instance().at("id")});
          })

NVML_CALL(nvmlComputeInstanceDestroy, handle, (ComputeInstance handle), {
  require_unused(call);
  erase(call.gpu_instance().at("computes"), call.compute_instance());
  call.changed("ComputeInstanceDestroy " + where(call));
})

NVML_CALL(nvmlGpuInstanceDestroy, handle, (GpuInstance handle), {
  require_unused(call);
  if (!call.gpu_instance().at("computes").empty()) throw Refusal{Result::in_use};
  erase(instances_of(call), call.gpu_instance());
  call.changed("GpuInstanceDestroy " + where(call));
})

}  // namespace test_nvml
