#include "core/backend/protocol.hpp"

#include <sys/socket.h>

#include <array>

#include "core/base/error.hpp"
#include "core/model/json.hpp"

namespace polydra::core {
namespace {

struct Header {
  std::uint32_t size = 0;
  MessageKind kind{};
  std::uint64_t id = 0;
};

}  // namespace

const char* to_string(MessageKind kind) {
  constexpr std::array names{"describe", "open",      "enumerate or health",
                             "edits",    "prepare",   "unprepare",
                             "adopt",    "telemetry", "labels",
                             "affinity", "result",    "failure",
                             "log",      "changed",   "crashed",
                             "reset",    "diagnose"};
  return names.at(static_cast<std::size_t>(kind));
}

Channel::Sent Channel::send(const Message& message) {
  if (message.payload.size() > max_message_size) {
    throw Error("a message of {} MiB is over the limit of {} MiB", message.payload.size() / mib,
                max_message_size / mib);
  }
  const Header header{static_cast<std::uint32_t>(message.payload.size()), message.kind, message.id};
  const auto frame =
      std::string(reinterpret_cast<const char*>(&header), sizeof header) + message.payload;
  const std::lock_guard lock(sending_);
  for (std::string_view rest = frame; !rest.empty() && !timed_out_;) {
    const auto count = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno != EAGAIN) return Sent::peer_gone;
    timed_out_ = count < 0;
    if (!timed_out_) rest.remove_prefix(count);
  }
  return timed_out_ ? Sent::timed_out : Sent::whole;
}

void Channel::send_from_signal_handler(MessageKind kind, std::uint64_t id) {
  const Header header{0, kind, id};
  if (const std::unique_lock lock(sending_, std::try_to_lock); lock)
    ::send(socket_.get(), &header, sizeof header, MSG_NOSIGNAL | MSG_DONTWAIT);
}

std::optional<Message> Channel::receive() {
  Header header;
  if (!read_exactly(&header, sizeof header)) return std::nullopt;
  if (header.size > max_message_size || header.kind > MessageKind::diagnose) {
    throw Error("wrote something that is not a message to its socket");
  }
  Message message{header.kind, header.id, std::string(header.size, '\0')};
  if (!read_exactly(message.payload.data(), header.size)) return std::nullopt;
  return message;
}

void Channel::finish_sending() { ::shutdown(socket_.get(), SHUT_WR); }

void Channel::shut_down() { ::shutdown(socket_.get(), SHUT_RDWR); }

bool Channel::read_exactly(void* destination, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const auto count = ::read(socket_.get(), static_cast<char*>(destination) + done, size - done);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    done += count;
  }
  return true;
}

POLYDRA_DEFINE_JSON(DescribeRequest, abi_minor)
POLYDRA_DEFINE_JSON(OpenRequest, backend_name, driver_name, node_name, host_root, state_dir,
                    plugin_dir, read_only, settings)

POLYDRA_DEFINE_JSON(Need, access, what, purpose)
POLYDRA_DEFINE_JSON(Scan, devices, counters, health, problems, notices, configured_away, needs)
POLYDRA_DEFINE_JSON(ScanRequest, node_labels)
POLYDRA_DEFINE_JSON(Awaited, pci_vendors, paths)
POLYDRA_DEFINE_JSON(ScanResult, scan, failure, wants_node_labels, degradations, restart, awaited)
POLYDRA_DEFINE_JSON(Diagnosis, level, summary, fix)
POLYDRA_DEFINE_JSON(Usage, hardware_id, holder, address)

POLYDRA_DEFINE_JSON(ClaimDevices, holder, devices, with_others, mode, unprepared, held)
POLYDRA_DEFINE_JSON(NodeEdit, path, host_path, permissions, type, major, minor, mode, uid, gid)
POLYDRA_DEFINE_JSON(MountEdit, path, host_path, options, type)
POLYDRA_DEFINE_JSON(HookEdit, stage, path, args, env, timeout_seconds)
POLYDRA_DEFINE_JSON(Edits, nodes, mounts, env, hooks, omitted_env, groups)
POLYDRA_DEFINE_JSON(ClaimEdits, devices, requests)

template <class Payload>
std::string encode(const Payload& payload) {
  std::string bytes;
  nlohmann::json::to_msgpack(nlohmann::json(payload), bytes);
  return bytes;
}

template <class Payload>
Payload decode(const std::string& bytes) {
  try {
    return nlohmann::json::from_msgpack(bytes).get<Payload>();
  } catch (const nlohmann::json::exception& error) {
    throw Error("a message between the agent and a backend's process is malformed: {}",
                error.what());
  }
}

#define POLYDRA_PAYLOAD(Type)               \
  template std::string encode(const Type&); \
  template Type decode(const std::string&);

POLYDRA_PAYLOAD(DescribeRequest)
POLYDRA_PAYLOAD(Description)
POLYDRA_PAYLOAD(OpenRequest)
POLYDRA_PAYLOAD(ScanRequest)
POLYDRA_PAYLOAD(ScanResult)
POLYDRA_PAYLOAD(ClaimDevices)
POLYDRA_PAYLOAD(ClaimEdits)
POLYDRA_PAYLOAD(std::vector<ClaimDevices>)
POLYDRA_PAYLOAD(std::vector<Usage>)
POLYDRA_PAYLOAD(std::vector<Reading>)
POLYDRA_PAYLOAD(std::vector<Diagnosis>)
POLYDRA_PAYLOAD(TextMap)
POLYDRA_PAYLOAD(std::vector<std::string>)
POLYDRA_PAYLOAD(std::int64_t)

}  // namespace polydra::core
