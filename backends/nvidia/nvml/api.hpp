// The part of NVML's binary interface that this backend uses. It is declared here, so that the
// build needs nothing of NVIDIA's.
#pragma once

#include <array>
#include <cstdint>

namespace polydra::nvidia::nvml {

using U32 = std::uint32_t;
using U64 = std::uint64_t;

enum class Result : std::int32_t {
  success = 0,
  uninitialized = 1,
  invalid_argument = 2,
  not_supported = 3,
  no_permission = 4,
  not_found = 6,
  driver_not_loaded = 9,
  timeout = 10,
  function_not_found = 13,
  gpu_lost = 15,
  reset_required = 16,
  library_mismatch = 18,
  in_use = 19,
  wrong_struct_version = 25,
  unknown = 999,
};

using Device = struct DeviceHandle*;
using GpuInstance = struct GpuInstanceHandle*;
using ComputeInstance = struct ComputeInstanceHandle*;
using EventSet = struct EventSetHandle*;
using GpmSample = struct GpmSampleHandle*;

/// The first member of a versioned struct.
constexpr U32 struct_version(U32 size, U32 version) { return size + (version << 24U); }

inline constexpr U32 no_gpu_is_no_error = 1;
inline constexpr U64 xid_event = 8;
inline constexpr U32 whole_gpu = 0xFFFFFFFF;
inline constexpr U32 most_nvlinks = 36;
inline constexpr U32 nvswitch = 2;
inline constexpr U32 vgpu_guest = 2;
inline constexpr U32 gpu_instance_profiles = 18;
inline constexpr U32 compute_instance_profiles = 9;
inline constexpr U32 corrected = 0;
inline constexpr U32 uncorrected = 1;
inline constexpr U32 since_reset = 0;
inline constexpr U32 sm_clock = 1;
inline constexpr U32 memory_clock = 2;

enum class Field : U32 {
  memory_temperature = 82,
  nvlink_kib_sent = 138,
  nvlink_kib_received = 139,
  recovery_action = 230,
};

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  U32 domain, bus, device, ids, subsystem_ids;
  std::array<char, 32> bus_id;
};

struct Memory {
  U64 total, free, used;
};

struct MemoryV2 {
  U32 version = struct_version(40, 2);
  U64 total = 0, reserved = 0, free = 0, used = 0;
};

struct Utilization {
  U32 gpu, memory;
};

struct AddressingMode {
  U32 version = struct_version(8, 1);
  U32 value = 0;
};

struct Temperature {
  U32 version = struct_version(12, 1);
  U32 sensor = 0;
  std::int32_t celsius = 0;
};

struct FabricInfo {
  std::array<std::uint8_t, 16> cluster_uuid;
  Result status;
  U32 clique;
  std::uint8_t state;
};

/// Version 2 ends before the summary.
struct FabricInfoV3 {
  U32 version = struct_version(40, 3);
  FabricInfo info{};
  U32 health_mask = 0;
  std::uint8_t health_summary = 0;
};

struct EventData {
  Device device;
  U64 type, data;
  U32 gpu_instance, compute_instance;
};

struct FieldValue {
  Field field;
  U32 scope;
  std::int64_t time, latency;
  U32 type;
  Result result;
  U64 bits;
};

struct Placement {
  U32 start, size;
};

struct GpuInstanceProfile {
  U32 id, has_p2p, slices, most_instances, multiprocessors, copy_engines, decoders, encoders,
      jpeg_engines, ofa_engines;
  U64 memory_mib;
};

struct GpuInstanceInfo {
  Device device;
  U32 id, profile;
  Placement placement;
};

struct ComputeInstanceProfile {
  U32 id, slices, most_instances, multiprocessors;
  std::array<U32, 5> shared_engines;
};

struct MigAttributes {
  U32 multiprocessors;
  std::array<U32, 5> shared_engines;
  U32 gpu_instance_slices, compute_instance_slices;
  U64 memory_mib;
};

struct GpmMetric {
  U32 id;
  Result result;
  double value;
  std::array<char*, 3> names;
};

struct GpmMetrics {
  U32 version = 1;
  U32 count = 0;
  GpmSample earlier = nullptr;
  GpmSample later = nullptr;
  /// Each release has a longer array, so this one has room to spare.
  std::array<GpmMetric, 512> metrics{};
};

static_assert(sizeof(PciInfo) == 68 && sizeof(Memory) == 24 && sizeof(MemoryV2) == 40);
static_assert(sizeof(FabricInfo) == 28 && sizeof(FabricInfoV3) == 40 && sizeof(EventData) == 32);
static_assert(sizeof(FieldValue) == 40 && sizeof(GpuInstanceProfile) == 48);
static_assert(sizeof(GpuInstanceInfo) == 24 && sizeof(ComputeInstanceProfile) == 36);
static_assert(sizeof(MigAttributes) == 40 && sizeof(GpmMetric) == 40);

/// A function that returns a Result. Any of them may be missing from a driver.
template <class... Parameters>
struct Function {
  const char* symbol;
};

// clang-format off
inline constexpr Function<U32> init_with_flags{"nvmlInitWithFlags"};
inline constexpr Function<> shutdown{"nvmlShutdown"};
inline constexpr Function<char*, U32> get_driver_version{"nvmlSystemGetDriverVersion"};
inline constexpr Function<int*> get_cuda_version{"nvmlSystemGetCudaDriverVersion"};
inline constexpr Function<U32*> get_count{"nvmlDeviceGetCount_v2"};
inline constexpr Function<U32, Device*> get_by_index{"nvmlDeviceGetHandleByIndex_v2"};
inline constexpr Function<const char*, Device*> get_by_uuid{"nvmlDeviceGetHandleByUUID"};

inline constexpr Function<Device, char*, U32> get_uuid{"nvmlDeviceGetUUID"};
inline constexpr Function<Device, char*, U32> get_name{"nvmlDeviceGetName"};
inline constexpr Function<Device, char*, U32> get_vbios_version{"nvmlDeviceGetVbiosVersion"};
inline constexpr Function<Device, U32*> get_minor{"nvmlDeviceGetMinorNumber"};
inline constexpr Function<Device, PciInfo*> get_pci_info{"nvmlDeviceGetPciInfo_v3"};
inline constexpr Function<Device, U32*> get_brand{"nvmlDeviceGetBrand"};
inline constexpr Function<Device, U32*> get_architecture{"nvmlDeviceGetArchitecture"};
inline constexpr Function<Device, int*, int*> get_compute_capability{"nvmlDeviceGetCudaComputeCapability"};
inline constexpr Function<Device, Memory*> get_memory{"nvmlDeviceGetMemoryInfo"};
inline constexpr Function<Device, AddressingMode*> get_addressing_mode{"nvmlDeviceGetAddressingMode"};
inline constexpr Function<Device, U32*> get_virtualization_mode{"nvmlDeviceGetVirtualizationMode"};

inline constexpr Function<Device, U32, U32*> get_nvlink_state{"nvmlDeviceGetNvLinkState"};
inline constexpr Function<Device, U32, U32*> get_nvlink_remote_type{"nvmlDeviceGetNvLinkRemoteDeviceType"};
inline constexpr Function<Device, U32, PciInfo*> get_nvlink_remote{"nvmlDeviceGetNvLinkRemotePciInfo_v2"};
inline constexpr Function<Device, Device, U32*> get_common_ancestor{"nvmlDeviceGetTopologyCommonAncestor"};
inline constexpr Function<Device, FabricInfo*> get_fabric_v1{"nvmlDeviceGetGpuFabricInfo"};
inline constexpr Function<Device, FabricInfoV3*> get_fabric{"nvmlDeviceGetGpuFabricInfoV"};

inline constexpr Function<Device, int, FieldValue*> get_field_values{"nvmlDeviceGetFieldValues"};
inline constexpr Function<Device, U32, U32, U64*> get_ecc_errors{"nvmlDeviceGetTotalEccErrors"};
inline constexpr Function<Device, U32*, U32*, U32*, U32*> get_remapped_rows{"nvmlDeviceGetRemappedRows"};
inline constexpr Function<Device, U32*> get_retirement_pending{"nvmlDeviceGetRetiredPagesPendingStatus"};
inline constexpr Function<EventSet*> create_event_set{"nvmlEventSetCreate"};
inline constexpr Function<EventSet> free_event_set{"nvmlEventSetFree"};
inline constexpr Function<Device, U64, EventSet> register_events{"nvmlDeviceRegisterEvents"};
inline constexpr Function<EventSet, EventData*, U32> wait_for_event{"nvmlEventSetWait_v2"};

inline constexpr Function<Device, U32*, U32*> get_mig_mode{"nvmlDeviceGetMigMode"};
inline constexpr Function<Device, U32, Result*> set_mig_mode{"nvmlDeviceSetMigMode"};
inline constexpr Function<Device, U32, GpuInstanceProfile*> get_profile{"nvmlDeviceGetGpuInstanceProfileInfo"};
inline constexpr Function<Device, U32, Placement*, U32*> get_placements{"nvmlDeviceGetGpuInstancePossiblePlacements_v2"};
inline constexpr Function<Device, U32, GpuInstance*, U32*> get_gpu_instances{"nvmlDeviceGetGpuInstances"};
inline constexpr Function<Device, U32, GpuInstance*> get_gpu_instance{"nvmlDeviceGetGpuInstanceById"};
inline constexpr Function<GpuInstance, GpuInstanceInfo*> get_gpu_instance_info{"nvmlGpuInstanceGetInfo"};
inline constexpr Function<Device, U32*> get_most_mig_devices{"nvmlDeviceGetMaxMigDeviceCount"};
inline constexpr Function<Device, U32, Device*> get_mig_device{"nvmlDeviceGetMigDeviceHandleByIndex"};
inline constexpr Function<Device, U32*> get_gpu_instance_id{"nvmlDeviceGetGpuInstanceId"};
inline constexpr Function<Device, U32*> get_compute_instance_id{"nvmlDeviceGetComputeInstanceId"};
inline constexpr Function<Device, MigAttributes*> get_mig_attributes{"nvmlDeviceGetAttributes_v2"};
inline constexpr Function<Device, U32, const Placement*, GpuInstance*> create_gpu_instance{"nvmlDeviceCreateGpuInstanceWithPlacement"};
inline constexpr Function<GpuInstance> destroy_gpu_instance{"nvmlGpuInstanceDestroy"};
inline constexpr Function<GpuInstance, U32, U32, ComputeInstanceProfile*> get_compute_profile{"nvmlGpuInstanceGetComputeInstanceProfileInfo"};
inline constexpr Function<GpuInstance, U32, ComputeInstance*> create_compute_instance{"nvmlGpuInstanceCreateComputeInstance"};
inline constexpr Function<GpuInstance, U32, ComputeInstance*> get_compute_instance{"nvmlGpuInstanceGetComputeInstanceById"};
inline constexpr Function<ComputeInstance> destroy_compute_instance{"nvmlComputeInstanceDestroy"};

inline constexpr Function<Device, MemoryV2*> get_memory_v2{"nvmlDeviceGetMemoryInfo_v2"};
inline constexpr Function<Device, U32, U32*> get_temperature_v1{"nvmlDeviceGetTemperature"};
inline constexpr Function<Device, Temperature*> get_temperature{"nvmlDeviceGetTemperatureV"};
inline constexpr Function<Device, U32*> get_milliwatts{"nvmlDeviceGetPowerUsage"};
inline constexpr Function<Device, U32*> get_milliwatt_limit{"nvmlDeviceGetEnforcedPowerLimit"};
inline constexpr Function<Device, U64*> get_millijoules{"nvmlDeviceGetTotalEnergyConsumption"};
inline constexpr Function<Device, U32, U32*> get_megahertz{"nvmlDeviceGetClockInfo"};
inline constexpr Function<Device, Utilization*> get_utilization{"nvmlDeviceGetUtilizationRates"};
inline constexpr Function<Device, U32*, U32*> get_encoder_utilization{"nvmlDeviceGetEncoderUtilization"};
inline constexpr Function<Device, U32*, U32*> get_decoder_utilization{"nvmlDeviceGetDecoderUtilization"};
inline constexpr Function<Device, U32*> get_pcie_replays{"nvmlDeviceGetPcieReplayCounter"};
inline constexpr Function<GpmSample*> allocate_gpm_sample{"nvmlGpmSampleAlloc"};
inline constexpr Function<GpmSample> free_gpm_sample{"nvmlGpmSampleFree"};
inline constexpr Function<Device, GpmSample> take_gpm_sample{"nvmlGpmSampleGet"};
inline constexpr Function<Device, U32, GpmSample> take_mig_gpm_sample{"nvmlGpmMigSampleGet"};
inline constexpr Function<GpmMetrics*> get_gpm_metrics{"nvmlGpmMetricsGet"};
// clang-format on

}  // namespace polydra::nvidia::nvml
