#include "core/backend/host/hosted_backend.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <cstring>

#include "core/backend/host/abi_conversion.hpp"
#include "core/backend/protocol.hpp"
#include "core/base/error.hpp"

namespace polydra::core {
namespace {

constexpr const char* entry_symbol = "dra_backend_entry";

// The dynamic linker maps a truncated library without complaint, and then dies of SIGBUS.
void require_whole_elf(const fs::path& path) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw BackendError(Fault::not_loadable, "{}", SystemError("read", "it").what());
  ElfW(Ehdr) header{};
  if (::read(file.get(), &header, sizeof header) != sizeof header ||
      std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    throw BackendError(Fault::not_loadable, "it is not an ELF shared library");
  }
  const auto needed = header.e_shoff + std::uint64_t{header.e_shnum} * header.e_shentsize;
  const auto size = fs::file_size(path);
  const bool our_word_size = header.e_ident[EI_CLASS] == (sizeof(void*) == 8 ? 2 : 1);
  if (our_word_size && size < needed) {
    throw BackendError(Fault::not_loadable,
                       "it is cut short, at {} of {} bytes; was it copied completely?", size,
                       needed);
  }
}

void require_usable(const dra_backend& table) {
  if (table.abi_major != DRA_ABI_MAJOR) {
    throw BackendError(
        Fault::bad_table, "it is built for ABI {}.{} and this release runs ABI {}.x; {}",
        table.abi_major, table.abi_minor, DRA_ABI_MAJOR,
        table.abi_major > DRA_ABI_MAJOR ? "upgrade Polydra" : "set abi_major in its table");
  }
  const char* missing = table.describe == nullptr    ? "describe"
                        : table.enumerate == nullptr ? "enumerate"
                        : table.edits == nullptr     ? "edits"
                                                     : nullptr;
  if (missing != nullptr) {
    throw BackendError(Fault::bad_table, "its table of {} bytes lacks the required call {}",
                       table.struct_size, missing);
  }
}

void require_ok(const char* call, dra_status status) {
  const auto reason = HostServices::take_error();
  if (status == DRA_OK) return;
  if (reason.empty())
    throw BackendError(Fault::abi_misuse, "{} failed without giving a reason", call);
  throw Error("{}", reason);
}

}  // namespace

dra_backend load_backend(const fs::path& file) {
  require_whole_elf(file);
  // Never unloaded: a vendor's threads and exit handlers may still be in its code.
  void* const library = ::dlopen(fs::absolute(file).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw BackendError(Fault::not_loadable, "it cannot be loaded: {}", ::dlerror());
  void* const entry = ::dlsym(library, entry_symbol);
  if (entry == nullptr) {
    throw BackendError(Fault::not_loadable, "it is not a backend, since it does not export {}",
                       entry_symbol);
  }
  const auto* given = reinterpret_cast<decltype(&dra_backend_entry)>(entry)();
  if (given == nullptr) throw BackendError(Fault::bad_table, "its {} returned NULL", entry_symbol);
  const auto table = full_size(given);
  require_usable(table);
  return table;
}

template <class Slot, class... Args>
void HostedBackend::invoke(const char* name, Slot slot, Args... args) {
  if (slot != nullptr) require_ok(name, slot(self_, args...));
}

template <class Result, class Slot, class... Args>
Result HostedBackend::collect(const char* name, Slot slot, Args... args) {
  Result result{};
  const auto sink = as_of_abi(abi_minor_, sink_into(result));
  invoke(name, slot, args..., &sink);
  return result;
}

std::string HostedBackend::answer(const Message& call) {
  switch (call.kind) {
    case MessageKind::describe:
      if (!call.payload.empty()) abi_minor_ = decode<DescribeRequest>(call.payload).abi_minor;
      return encode(describe());
    case MessageKind::open:
      open(decode<OpenRequest>(call.payload));
      return {};
    case MessageKind::scan:
      return encode(scan(decode<ScanRequest>(call.payload)));
    case MessageKind::edits:
      return encode(edits(decode<ClaimDevices>(call.payload)));
    case MessageKind::prepare:
      change_hardware("prepare", table_.prepare, call);
      return {};
    case MessageKind::unprepare:
      change_hardware("unprepare", table_.unprepare, call);
      return {};
    case MessageKind::reset:
      change_hardware("reset", table_.reset, call);
      return {};
    case MessageKind::diagnose:
      return encode(collect<std::vector<Diagnosis>>("diagnose", table_.diagnose));
    case MessageKind::adopt:
      return encode(collect<std::vector<ClaimDevices>>("adopt", table_.adopt));
    case MessageKind::telemetry:
      return encode(telemetry(decode<std::vector<Usage>>(call.payload)));
    case MessageKind::labels:
      return encode(collect<TextMap>("labels", table_.labels));
    case MessageKind::affinity:
      return encode(affinity(decode<std::vector<std::string>>(call.payload)));
    default:
      throw Error("{} is not a call", to_string(call.kind));
  }
}

void HostedBackend::change_hardware(const char* name, decltype(dra_backend::prepare) slot,
                                    const Message& call) {
  invoke(name, slot, ClaimView(decode<ClaimDevices>(call.payload), abi_minor_).get());
}

void HostedBackend::close() {
  if (opened_ && table_.close != nullptr) table_.close(self_);
}

Description HostedBackend::describe() {
  table_ = load_backend(file_);
  Description description{.abi_minor = table_.abi_minor};
  auto sink = as_of_abi(abi_minor_, sink_into(description));
  sink.set_error = [](const dra_description_sink*, const char* message) {
    HostServices::set_error(message);
  };
  require_ok("describe", table_.describe(&sink));
  const auto note = [&](const char* name, auto slot) {
    if (slot != nullptr) description.calls.insert(name);
  };
  note("health", table_.health);
  note("prepare", table_.prepare);
  note("unprepare", table_.unprepare);
  note("adopt", table_.adopt);
  note("telemetry", table_.telemetry);
  note("labels", table_.labels);
  note("affinity", table_.affinity);
  note("reset", table_.reset);
  note("diagnose", table_.diagnose);
  return description;
}

void HostedBackend::open(OpenRequest request) {
  auto* host = services_.emplace(channel_, changes_, std::move(request), abi_minor_).table();
  if (table_.open != nullptr) {
    require_ok("open", table_.open(host, &self_));
  } else {
    self_ = host;
  }
  opened_ = true;
}

ScanResult HostedBackend::scan(ScanRequest request) {
  services_->begin_scan(std::move(request.node_labels));
  ScanResult result;
  DeviceCollector found;
  try {
    const auto devices = as_of_abi(abi_minor_, sink_into(found));
    invoke("enumerate", table_.enumerate, &devices);
    if (found.started > max_devices_per_backend) {
      found.scan.problems.push_back(
          fmt::format("{} devices are over the limit of {}; the rest are left out", found.started,
                      max_devices_per_backend));
    }
    const auto sink = as_of_abi(abi_minor_, health_sink_into(found.scan));
    invoke("health", table_.health, &sink);
    result.scan = std::move(found.scan);
    if (result.scan.devices.empty()) result.awaited = {found.awaited_vendors, changes_.paths()};
  } catch (const Error& error) {
    // Access that the backend lacks may be why it has failed.
    result = {.scan = {.needs = std::move(found.scan.needs)}, .failure = error.what()};
  }
  result.wants_node_labels = services_->wants_node_labels();
  result.degradations = changes_.degradations();
  result.restart = services_->restart_reason();
  return result;
}

ClaimEdits HostedBackend::edits(const ClaimDevices& holding) {
  EditCollector collector;
  collector.edits.devices.resize(holding.devices.size());
  for (const auto& device : holding.devices) collector.edits.requests.try_emplace(device.request);
  const auto sink = as_of_abi(abi_minor_, sink_into(collector));
  invoke("edits", table_.edits, ClaimView(holding, abi_minor_).get(), &sink);
  if (!collector.misuse.empty())
    throw BackendError(Fault::abi_misuse, "edits {}", collector.misuse);
  return std::move(collector.edits);
}

std::vector<Reading> HostedBackend::telemetry(const std::vector<Usage>& usages) {
  std::vector<dra_usage> views(usages.size());
  std::vector<const dra_usage*> pointers(usages.size());
  for (std::size_t i = 0; i < usages.size(); ++i) {
    views[i] = {sizeof(dra_usage), usages[i].hardware_id.c_str(), usages[i].holder.c_str(),
                usages[i].address.c_str()};
    pointers[i] = &views[i];
  }
  return collect<std::vector<Reading>>("telemetry", table_.telemetry, pointers.data(),
                                       pointers.size());
}

std::int64_t HostedBackend::affinity(const std::vector<std::string>& hardware_ids) {
  std::vector<const char*> pointers;
  pointers.reserve(hardware_ids.size());
  for (const auto& id : hardware_ids) pointers.push_back(id.c_str());
  std::int64_t score = 0;
  invoke("affinity", table_.affinity, pointers.data(), pointers.size(), &score);
  return score;
}

}  // namespace polydra::core
