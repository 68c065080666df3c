// The test NVML's answers about whole GPUs.
#include <cstdio>

#include "state.hpp"

namespace test_nvml {
namespace {

void copy_text(const std::string& text, char* buffer, U32 size) {
  std::snprintf(buffer, size, "%s", text.c_str());
}

PciInfo pci_info(const std::string& address) {
  PciInfo info{};
  std::sscanf(address.c_str(), "%x:%x:%x", &info.domain, &info.bus, &info.device);
  std::snprintf(info.bus_id.data(), info.bus_id.size(), "%08X:%02X:%02X.0", info.domain, info.bus,
                info.device);
  return info;
}

const Json& link_of(const Call& call, U32 link) { return call.fact("nvlinks").at(link); }

FabricInfo fabric_of(const Call& call) {
  const auto& fabric = call.fact("fabric");
  return {fabric.at("cluster"), fabric.value("status", Result::success), fabric.at("clique"),
          fabric.at("state")};
}

U64 memory_of(const Call& call) {
  if (call.target.gpu_instance < 0) return call.fact("memory_bytes");
  for (const auto& profile : call.fact("profiles")) {
    if (profile.at("id") == call.gpu_instance().at("profile"))
      return profile.at("memory_mib").get<U64>() << 20U;
  }
  throw Refusal{Result::not_found};
}

const Json& reading(const Call& call, const char* name) { return call.fact("readings").at(name); }

}  // namespace

NVML_CALL(nvmlSystemGetDriverVersion, nullptr, (char* text, U32 size),
          { copy_text(call.fact("driver_version"), text, size); })
NVML_CALL(nvmlSystemGetCudaDriverVersion, nullptr, (int* version),
          { *version = call.fact("cuda_driver_version"); })
NVML_CALL(nvmlDeviceGetCount_v2, nullptr, (U32 * count),
          { *count = static_cast<U32>(call.fact("gpus").size()); })

NVML_CALL(nvmlDeviceGetHandleByIndex_v2, nullptr, (U32 index, void** device), {
  const auto& gpu = call.fact("gpus").at(index);
  if (gpu.contains("handle_result")) throw Refusal{gpu["handle_result"]};
  *device = handle_for({static_cast<int>(index)});
})

NVML_CALL(nvmlDeviceGetHandleByUUID, nullptr, (const char* uuid, void** device), {
  *device = nullptr;
  int index = 0;
  for (const auto& gpu : call.fact("gpus")) {
    if (gpu.at("uuid") == uuid && gpu.contains("handle_result"))
      throw Refusal{gpu["handle_result"]};
    if (gpu.at("uuid") == uuid) *device = handle_for({index});
    for (const auto& instance : gpu.value("instances", Json())) {
      for (const auto& compute : instance.at("computes")) {
        if (compute.at("uuid") == uuid)
          *device = handle_for({index, instance.at("id"), compute.at("id")});
      }
    }
    ++index;
  }
  if (*device == nullptr) throw Refusal{Result::not_found};
})

NVML_CALL(nvmlDeviceGetUUID, device, (Device device, char* text, U32 size), {
  copy_text((call.target.gpu_instance < 0 ? call.gpu() : call.compute_instance()).at("uuid"), text,
            size);
})
NVML_CALL(nvmlDeviceGetName, device, (Device device, char* text, U32 size),
          { copy_text(call.fact("name"), text, size); })
NVML_CALL(nvmlDeviceGetVbiosVersion, device, (Device device, char* text, U32 size),
          { copy_text(call.fact("vbios"), text, size); })
NVML_CALL(nvmlDeviceGetPciInfo_v3, device, (Device device, PciInfo* info),
          { *info = pci_info(call.fact("pci")); })

#define NVML_NUMBER(name, Type, value) \
  NVML_CALL(name, device, (Device device, std::add_pointer_t<Type> number), { *number = (value); })

NVML_NUMBER(nvmlDeviceGetMinorNumber, U32, call.fact("minor"))
NVML_NUMBER(nvmlDeviceGetBrand, U32, call.fact("brand"))
NVML_NUMBER(nvmlDeviceGetArchitecture, U32, call.fact("architecture"))
NVML_NUMBER(nvmlDeviceGetVirtualizationMode, U32, call.fact("virtualization"))
NVML_NUMBER(nvmlDeviceGetRetiredPagesPendingStatus, U32, call.fact("retirement_pending"))
NVML_NUMBER(nvmlDeviceGetPowerUsage, U32, reading(call, "milliwatts"))
NVML_NUMBER(nvmlDeviceGetEnforcedPowerLimit, U32, reading(call, "milliwatt_limit"))
NVML_NUMBER(nvmlDeviceGetTotalEnergyConsumption, U64, reading(call, "millijoules"))
NVML_NUMBER(nvmlDeviceGetPcieReplayCounter, U32, reading(call, "pcie_replays"))

NVML_CALL(nvmlDeviceGetCudaComputeCapability, device, (Device device, int* major, int* minor), {
  *major = call.fact("compute_capability").at(0);
  *minor = call.fact("compute_capability").at(1);
})

NVML_CALL(nvmlDeviceGetAddressingMode, device, (Device device, AddressingMode* mode), {
  if (mode->version != 0x1000008) throw Refusal{Result::wrong_struct_version};
  mode->value = call.fact("addressing_mode");
})

NVML_CALL(nvmlDeviceGetMemoryInfo, device, (Device device, Memory* memory), {
  const U64 used = reading(call, "used_bytes");
  *memory = {memory_of(call), memory_of(call) - used, used};
})

NVML_CALL(nvmlDeviceGetMemoryInfo_v2, device, (Device device, MemoryV2* memory), {
  if (memory->version != 0x2000028) throw Refusal{Result::wrong_struct_version};
  memory->total = memory_of(call);
  memory->reserved = reading(call, "reserved_bytes");
  memory->used = reading(call, "used_bytes");
  memory->free = memory->total - memory->reserved - memory->used;
})

NVML_CALL(nvmlDeviceGetNvLinkState, device, (Device device, U32 link, U32* is_active),
          { *is_active = link_of(call, link).is_null() ? 0 : 1; })
NVML_CALL(nvmlDeviceGetNvLinkRemoteDeviceType, device, (Device device, U32 link, U32* type),
          { *type = link_of(call, link) == "switch" ? 2 : 0; })
NVML_CALL(nvmlDeviceGetNvLinkRemotePciInfo_v2, device, (Device device, U32 link, PciInfo* info),
          { *info = pci_info(link_of(call, link)); })

NVML_CALL(nvmlDeviceGetTopologyCommonAncestor, device, (Device device, Device other, U32* level), {
  const auto& peer = call.machine.at("gpus").at(target_of(other).gpu);
  *level = peer.at("numa") == call.fact("numa") ? 40 : 50;
})

NVML_CALL(nvmlDeviceGetGpuFabricInfo, device, (Device device, FabricInfo* info),
          { *info = fabric_of(call); })

// Only a driver whose data has a summary knows version 3.
NVML_CALL(nvmlDeviceGetGpuFabricInfoV, device, (Device device, FabricInfoV3* info), {
  const bool is_v3 = info->version == 0x3000028 && call.fact("fabric").contains("summary");
  if (!is_v3 && info->version != 0x2000024) throw Refusal{Result::wrong_struct_version};
  info->info = fabric_of(call);
  if (is_v3) info->health_summary = call.fact("fabric").at("summary");
})

NVML_CALL(nvmlDeviceGetFieldValues, device, (Device device, int count, FieldValue* values), {
  for (auto* value = values; value < values + count; ++value) {
    const auto id = std::to_string(static_cast<U32>(value->field));
    const auto& fields = call.fact("fields");
    value->result = fields.contains(id) ? Result::success : Result::not_supported;
    // An unsigned int leaves the other half of the union as it was.
    const bool is_wide = id == "138" || id == "139";
    value->type = is_wide ? 3 : 1;
    value->bits = fields.value(id, U64{0}) | (is_wide ? 0 : 0xABCD00000000);
  }
})

NVML_CALL(nvmlDeviceGetTotalEccErrors, device, (Device device, U32 type, U32 counter, U64* errors),
          { *errors = call.fact(counter == 0 ? "volatile_ecc" : "aggregate_ecc").at(type); })

NVML_CALL(nvmlDeviceGetRemappedRows, device,
          (Device device, U32* corrected_rows, U32* uncorrected_rows, U32* pending, U32* failed), {
            const auto& rows = call.fact("remapped_rows");
            *corrected_rows = rows.value("corrected", 0);
            *uncorrected_rows = rows.value("uncorrected", 0);
            *pending = rows.value("pending", 0);
            *failed = rows.value("failed", 0);
          })

NVML_CALL(nvmlDeviceGetTemperature, device, (Device device, U32 /*sensor*/, U32* celsius),
          { *celsius = reading(call, "celsius"); })
NVML_CALL(nvmlDeviceGetTemperatureV, device, (Device device, Temperature* temperature), {
  if (temperature->version != 0x100000C) throw Refusal{Result::wrong_struct_version};
  temperature->celsius = call.fact("celsius_v");
})
NVML_CALL(nvmlDeviceGetClockInfo, device, (Device device, U32 clock, U32* megahertz),
          { *megahertz = reading(call, "megahertz").at(clock); })

NVML_CALL(nvmlDeviceGetUtilizationRates, device, (Device device, Utilization* load), {
  if (call.gpu().value("mig_mode", 0) == 1) throw Refusal{Result::not_supported};
  *load = {reading(call, "gpu_percent"), reading(call, "memory_percent")};
})
NVML_CALL(nvmlDeviceGetEncoderUtilization, device, (Device device, U32* percent, U32* /*period*/),
          { *percent = reading(call, "encoder_percent"); })
NVML_CALL(nvmlDeviceGetDecoderUtilization, device, (Device device, U32* percent, U32* /*period*/),
          { *percent = reading(call, "decoder_percent"); })

NVML_CALL(nvmlGpmSampleAlloc, nullptr, (Json * *sample), { *sample = new Json(); })
NVML_CALL(nvmlGpmSampleFree, nullptr, (Json * sample), { delete sample; })
NVML_CALL(nvmlGpmSampleGet, device, (Device device, Json* sample), { *sample = call.fact("gpm"); })
NVML_CALL(nvmlGpmMigSampleGet, device, (Device device, U32 /*instance*/, Json* sample),
          { *sample = call.fact("gpm"); })

NVML_CALL(nvmlGpmMetricsGet, nullptr, (GpmMetrics * request), {
  if (request->earlier == request->later) throw Refusal{Result::invalid_argument};
  const auto& sample = *reinterpret_cast<const Json*>(request->later);
  for (U32 i = 0; i < request->count; ++i) {
    auto& metric = request->metrics.at(i);
    metric.value = sample.at(std::to_string(metric.id));
    metric.result = Result::success;
  }
})

}  // namespace test_nvml
