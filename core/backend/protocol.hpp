// The socket between the agent and a backend's host process, and what its messages carry.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "core/base/error.hpp"
#include "core/base/files.hpp"
#include "core/model/claim_devices.hpp"
#include "core/model/description.hpp"

namespace polydra::core {

inline constexpr std::size_t max_message_size = 16 * mib;

/// The descriptor on which a host process finds its end.
inline constexpr int host_channel_fd = 3;

enum class MessageKind : std::uint32_t {
  // Calls, from the agent.
  describe,
  open,
  scan,
  edits,
  prepare,
  unprepare,
  adopt,
  telemetry,
  labels,
  affinity,
  // Answers, with the call's id.
  result,
  failure,
  // Notifications, from the host. A log message's id is its level.
  log,
  changed,
  // The process is dying in the call with this id.
  crashed,
  // Later calls. The numbers of the others are fixed, since releases of the two programs may mix.
  reset,
  diagnose,
};

const char* to_string(MessageKind kind);

inline bool changes_hardware(MessageKind kind) {
  return kind == MessageKind::prepare || kind == MessageKind::unprepare ||
         kind == MessageKind::reset;
}

/// Why a call has failed, as far as a caller needs to tell. It is the first byte of a failure's
/// payload, and the message is the rest.
enum class Fault : char { other, not_loadable, bad_table, abi_misuse };

class BackendError : public Error {
 public:
  template <class... Args>
  BackendError(Fault fault, fmt::format_string<Args...> format, Args&&... args)
      : Error(format, std::forward<Args>(args)...), fault_(fault) {}

  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

struct Message {
  MessageKind kind = MessageKind::result;
  std::uint64_t id = 0;
  std::string payload{};
};

class Channel {
 public:
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}

  enum class Sent { whole, peer_gone, timed_out };
  /// From any thread. Throws if the message is too large. A message that timed out may have been
  /// sent in part, so no other is sent after it.
  Sent send(const Message& message);
  /// For a signal handler: sends an empty message, unless that would mean waiting.
  void send_from_signal_handler(MessageKind kind, std::uint64_t id);

  /// For one thread. Returns nothing once the other side is gone, and throws at a malformed
  /// message.
  std::optional<Message> receive();

  /// The other side reads to the end of what was sent, and can still answer.
  void finish_sending();
  /// Also ends a receive or send that is waiting.
  void shut_down();

 private:
  bool read_exactly(void* destination, std::size_t size);

  Fd socket_;
  std::mutex sending_;
  bool timed_out_ = false;
};

struct DescribeRequest {
  /// The x of the ABI 1.x to show to the backend. An agent of ABI 1.0 sends no payload at all.
  std::uint32_t abi_minor = 0;
};

struct OpenRequest {
  std::string backend_name;
  std::string driver_name;
  std::string node_name;
  std::string host_root;
  std::string state_dir;
  std::string plugin_dir;
  bool read_only = false;
  TextMap settings{};
};

struct ScanRequest {
  std::optional<TextMap> node_labels{};
};

/// What a backend without hardware waits for. If it names no vendor, it always needs its process.
struct Awaited {
  std::set<std::uint16_t> pci_vendors{};
  /// The paths that it watches, each with whether writes count.
  std::map<std::string, bool> paths{};
};

struct ScanResult {
  Scan scan{};
  /// Why the scan failed. It is not thrown, because the agent must still learn that the backend
  /// wants labels.
  std::optional<std::string> failure{};
  /// The backend has asked for the node's labels, so the agent should keep them fresh.
  bool wants_node_labels = false;
  /// Why the host notices changes to the hardware later than it should.
  std::vector<std::string> degradations{};
  /// Why the backend wants a new process, if it does.
  std::optional<std::string> restart{};
  Awaited awaited{};
};

/// Payloads are MessagePack, which unlike JSON carries a backend's bytes as they are, for the agent
/// to validate. Members go by name, so the agent and the host program may be of different releases.
/// Both functions exist for the types that protocol.cpp lists.
template <class Payload>
std::string encode(const Payload& payload);

template <class Payload>
Payload decode(const std::string& bytes);

}  // namespace polydra::core
