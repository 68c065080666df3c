#include "nvidia/nvml/library.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <bit>
#include <polydra/trust.hpp>

namespace polydra::nvidia::nvml {
namespace {

const char* fix_for(Result result) {
  switch (result) {
    case Result::no_permission:
      return "; the agent needs a privileged pod, or the service's drop-in for NVIDIA GPUs";
    case Result::driver_not_loaded:
      return "; load the kernel module nvidia, and let the agent open /dev/nvidiactl";
    case Result::library_mismatch:
      return "; reboot, or reload the kernel modules, to finish the driver's upgrade";
    case Result::in_use:
      return "; stop the processes that have the GPU open, monitoring agents included";
    default:
      return "";
  }
}

std::optional<double> number_in(const FieldValue& value) {
  switch (value.type) {
    case 0:
      return std::bit_cast<double>(value.bits);
    case 1:
      return static_cast<U32>(value.bits);
    case 2:
    case 3:
      return static_cast<double>(value.bits);
    case 4:
      return static_cast<double>(static_cast<std::int64_t>(value.bits));
    case 5:
      return static_cast<std::int32_t>(value.bits);
    case 6:
      return static_cast<std::uint16_t>(value.bits);
    default:
      return std::nullopt;
  }
}

}  // namespace

Library::Library(const std::filesystem::path& file) {
  try {
    require_trusted_file(file);
  } catch (const Untrusted& cause) {
    throw std::runtime_error(fmt::format("{} is refused: {}", file.string(), cause.what()));
  }
  handle_ = ::dlopen(file.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle_ == nullptr)
    throw std::runtime_error(
        fmt::format("cannot load NVML ({}); reinstall the driver", ::dlerror()));
}

void* Library::find(const char* symbol) const { return ::dlsym(handle_, symbol); }

std::string Library::explain(Result result) const {
  const auto to_text = reinterpret_cast<const char* (*)(Result)>(find("nvmlErrorString"));
  const char* text = to_text != nullptr ? to_text(result) : nullptr;
  return fmt::format("{} (NVML error {}){}", text != nullptr ? text : "no description",
                     static_cast<int>(result), fix_for(result));
}

bool Query::note(Result result) {
  switch (result) {
    case Result::success:
      return true;
    case Result::invalid_argument:
    case Result::not_supported:
    case Result::not_found:
    case Result::function_not_found:
    case Result::wrong_struct_version:
      return false;
    default:
      is_lost_ = is_lost_ || result == Result::gpu_lost;
      needs_reset_ = needs_reset_ || result == Result::reset_required;
      failure_ = result;
      return false;
  }
}

std::string Query::text(Function<Device, char*, U32> function) {
  constexpr U32 longest = 96;
  std::array<char, longest + 1> buffer{};
  return call(function, buffer.data(), longest) ? buffer.data() : "";
}

std::optional<double> Query::field(Field field, U32 scope) {
  FieldValue value{.field = field, .scope = scope, .result = Result::not_supported};
  if (!call(get_field_values, 1, &value) || !note(value.result)) return std::nullopt;
  return number_in(value);
}

std::string pci_address(const PciInfo& info) {
  const std::string_view bus_id(info.bus_id.data(), info.bus_id.size());
  const auto dot = bus_id.substr(0, bus_id.size() - 1).find('.');
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", info.domain, info.bus, info.device,
                     dot == std::string_view::npos ? '0' : bus_id[dot + 1]);
}

}  // namespace polydra::nvidia::nvml
