// The C++20 way to write a backend: a class, and POLYDRA_BACKEND(ThatClass) in one source file.
//
//   static void describe(polydra::Description out);            required
//   explicit ThatClass(polydra::Host host);                    required
//   void enumerate(polydra::DeviceSink out);                   required
//   void edits(const polydra::Claim&, polydra::EditSink out);  required
//   void health(polydra::HealthSink out);
//   void prepare(const polydra::Claim&);
//   void unprepare(const polydra::Claim&);
//   void adopt(polydra::AdoptionSink out);
//   void telemetry(const std::vector<polydra::Usage>&, polydra::ReadingSink out);
//   void labels(polydra::LabelSink out);
//   std::int64_t affinity(const std::vector<std::string>& hardware_ids);
//   void reset_devices(const polydra::Claim&);
//   void diagnose_node(polydra::FindingSink out);
//
// All are public. To fail, throw: what() becomes the reason. Ownership and threading are those of
// backend.h.
#pragma once

#include <polydra/backend.h>

#include <exception>
#include <memory>
#include <polydra/claim.hpp>
#include <polydra/host.hpp>
#include <polydra/sinks.hpp>
#include <span>

namespace polydra::detail {

template <class Host, class Call>
dra_status guarded(const Host* host, const Call& call) noexcept {
  try {
    call();
    return DRA_OK;
  } catch (const std::exception& error) {
    host->set_error(host, error.what());
  } catch (...) {
    host->set_error(host, "the backend threw something that is not a std::exception");
  }
  return DRA_FAILED;
}

// A method is detected by a call, which finds an overloaded name, or by its name alone. So a wrong
// signature is a compile error, and not a method that is silently never called.
#define POLYDRA_OFFERS(call, ...) \
  (                               \
      requires(Backend & backend) { backend.call(__VA_ARGS__); } || requires { &Backend::call; })

template <class Backend>
class Bridge {
 public:
  static constexpr dra_backend table() {
    dra_backend table{};
    table.struct_size = sizeof table;
    table.abi_major = DRA_ABI_MAJOR;
    table.abi_minor = DRA_ABI_MINOR;
    table.describe = describe;
    table.open = open;
    table.close = close;
    table.enumerate = enumerate;
    table.edits = edits;
    if constexpr (POLYDRA_OFFERS(health, HealthSink(nullptr))) table.health = health;
    if constexpr (POLYDRA_OFFERS(prepare, Claim())) table.prepare = prepare;
    if constexpr (POLYDRA_OFFERS(unprepare, Claim())) table.unprepare = unprepare;
    if constexpr (POLYDRA_OFFERS(adopt, AdoptionSink(nullptr))) table.adopt = adopt;
    if constexpr (POLYDRA_OFFERS(telemetry, std::vector<Usage>(), ReadingSink(nullptr)))
      table.telemetry = telemetry;
    if constexpr (POLYDRA_OFFERS(labels, LabelSink(nullptr))) table.labels = labels;
    if constexpr (POLYDRA_OFFERS(affinity, std::vector<std::string>())) table.affinity = affinity;
    // These two have longer names than in C, which an older backend's own methods may well have.
    if constexpr (POLYDRA_OFFERS(reset_devices, Claim())) table.reset = reset;
    if constexpr (POLYDRA_OFFERS(diagnose_node, FindingSink(nullptr))) table.diagnose = diagnose;
    return table;
  }

  explicit Bridge(const dra_host* host) : host_(host), backend_(Host(host)) {}

 private:
  template <class Call>
  static dra_status with(void* self, const Call& call) noexcept {
    auto& bridge = *static_cast<Bridge*>(self);
    return guarded(bridge.host_, [&] { call(bridge.backend_); });
  }

  static dra_status describe(const dra_description_sink* out) noexcept {
    return guarded(out, [&] { Backend::describe(Description(out)); });
  }
  static dra_status open(const dra_host* host, void** self) noexcept {
    return guarded(host, [&] { *self = std::make_unique<Bridge>(host).release(); });
  }
  static void close(void* self) noexcept {
    const std::unique_ptr<Bridge> owned(static_cast<Bridge*>(self));
  }
  static dra_status enumerate(void* self, const dra_device_sink* out) noexcept {
    return with(self, [&](Backend& backend) { backend.enumerate(DeviceSink(out)); });
  }
  static dra_status edits(void* self, const dra_claim* claim, const dra_edit_sink* out) noexcept {
    return with(self, [&](Backend& backend) { backend.edits(copy(*claim), EditSink(out)); });
  }
  static dra_status health(void* self, const dra_health_sink* out) noexcept {
    return with(self, [&](Backend& backend) { backend.health(HealthSink(out)); });
  }
  static dra_status prepare(void* self, const dra_claim* claim) noexcept {
    return with(self, [&](Backend& backend) { backend.prepare(copy(*claim)); });
  }
  static dra_status unprepare(void* self, const dra_claim* claim) noexcept {
    return with(self, [&](Backend& backend) { backend.unprepare(copy(*claim)); });
  }
  static dra_status adopt(void* self, const dra_adoption_sink* out) noexcept {
    return with(self, [&](Backend& backend) { backend.adopt(AdoptionSink(out)); });
  }
  static dra_status telemetry(void* self, const dra_usage* const* usages, size_t count,
                              const dra_reading_sink* out) noexcept {
    return with(self, [&](Backend& backend) {
      std::vector<Usage> copies;
      for (const auto* usage : std::span(usages, count)) {
        copies.push_back({usage->hardware_id, usage->holder, usage->address});
      }
      backend.telemetry(copies, ReadingSink(out));
    });
  }
  static dra_status labels(void* self, const dra_label_sink* out) noexcept {
    return with(self, [&](Backend& backend) { backend.labels(LabelSink(out)); });
  }
  static dra_status affinity(void* self, const char* const* ids, size_t count,
                             int64_t* score) noexcept {
    return with(self, [&](Backend& backend) {
      *score = backend.affinity(std::vector<std::string>(ids, ids + count));
    });
  }
  static dra_status reset(void* self, const dra_claim* devices) noexcept {
    return with(self, [&](Backend& backend) { backend.reset_devices(copy(*devices)); });
  }
  static dra_status diagnose(void* self, const dra_finding_sink* out) noexcept {
    return with(self, [&](Backend& backend) { backend.diagnose_node(FindingSink(out)); });
  }

  const dra_host* host_;
  Backend backend_;
};

#undef POLYDRA_OFFERS

}  // namespace polydra::detail

#define POLYDRA_BACKEND(Class)                                                    \
  extern "C" const dra_backend* dra_backend_entry() {                             \
    static constexpr dra_backend table = polydra::detail::Bridge<Class>::table(); \
    return &table;                                                                \
  }
