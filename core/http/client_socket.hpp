#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

namespace polydra::core {

/// An accepted connection, with or without TLS. It runs one operation at a time, and each
/// operation's callback must keep this object alive.
class ClientSocket {
 public:
  using Tcp = boost::asio::basic_stream_socket<boost::asio::ip::tcp,
                                               boost::asio::io_context::executor_type>;
  using Done = std::function<void(bool succeeded)>;

  explicit ClientSocket(Tcp socket);

  /// Waits for the client's first byte. Until then the connection holds no buffer.
  void await_data(Done done);
  /// Whether that byte is one with which no TLS handshake begins.
  [[nodiscard]] bool sent_plain_text();
  void handshake(boost::asio::ssl::context& context, Done done);

  /// The bytes are empty if the connection has ended, and valid until the next operation.
  void read(std::function<void(std::string_view)> done);
  /// Both texts must outlast the operation.
  void write(std::string_view head, std::string_view body, Done done);
  /// Waits until the kernel has sent everything, and ends this direction.
  void finish_writing(Done done);
  /// Discards input until the client closes or has sent `limit` bytes. Closing with input unread
  /// resets the connection, and the client might then lose the response.
  void drain(std::size_t limit, Done done);

  /// Makes `close` discard what is unsent, which the kernel would keep for minutes at our cost.
  void abandon_output();
  void close();

 private:
  void limit_unsent(int bytes);
  void flush(Done done);

  Tcp tcp_;
  std::optional<boost::asio::ssl::stream<Tcp&>> tls_;
  std::vector<char> buffer_;
};

}  // namespace polydra::core
