#include "core/http/client_socket.hpp"

#include <netinet/tcp.h>

#include <array>
#include <boost/asio/write.hpp>

#include "core/base/files.hpp"

namespace polydra::core {
namespace {

using SocketError = boost::system::error_code;

constexpr std::size_t read_size = 16 * kib;
// By default the kernel would take megabytes for each client that does not read.
constexpr int most_unsent_bytes = 64 * kib;
constexpr char tls_handshake_record = 22;

// One type for all completions, so that Asio's templates are instantiated once.
struct Completion {
  ClientSocket::Done done;
  void operator()(const SocketError& error, std::size_t /*size*/ = 0) const { done(!error); }
};

}  // namespace

ClientSocket::ClientSocket(Tcp socket) : tcp_(std::move(socket)) {
  SocketError ignored;
  tcp_.set_option(boost::asio::ip::tcp::no_delay(true), ignored);
  limit_unsent(most_unsent_bytes);
}

void ClientSocket::limit_unsent(int bytes) {
  ::setsockopt(tcp_.native_handle(), IPPROTO_TCP, TCP_NOTSENT_LOWAT, &bytes, sizeof bytes);
}

void ClientSocket::await_data(Done done) {
  tcp_.async_wait(Tcp::wait_read, Completion{std::move(done)});
}

bool ClientSocket::sent_plain_text() {
  char first = 0;
  return ::recv(tcp_.native_handle(), &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 &&
         first != tls_handshake_record;
}

void ClientSocket::handshake(boost::asio::ssl::context& context, Done done) {
  tls_.emplace(tcp_, context);
  tls_->async_handshake(boost::asio::ssl::stream_base::server, Completion{std::move(done)});
}

void ClientSocket::read(std::function<void(std::string_view)> done) {
  buffer_.resize(read_size);
  auto deliver = [this, done = std::move(done)](const SocketError& error, std::size_t size) {
    done({buffer_.data(), error ? 0 : size});
  };
  if (tls_) {
    tls_->async_read_some(boost::asio::buffer(buffer_), std::move(deliver));
  } else {
    tcp_.async_read_some(boost::asio::buffer(buffer_), std::move(deliver));
  }
}

void ClientSocket::write(std::string_view head, std::string_view body, Done done) {
  const std::array parts{boost::asio::const_buffer(head.data(), head.size()),
                         boost::asio::const_buffer(body.data(), body.size())};
  if (tls_) {
    boost::asio::async_write(*tls_, parts, Completion{std::move(done)});
  } else {
    boost::asio::async_write(tcp_, parts, Completion{std::move(done)});
  }
}

void ClientSocket::finish_writing(Done done) {
  if (!tls_) return flush(std::move(done));
  // With this, OpenSSL sends its close_notify and does not wait for the client's.
  SSL_set_shutdown(tls_->native_handle(), SSL_RECEIVED_SHUTDOWN);
  tls_->async_shutdown(Completion{[this, done = std::move(done)](bool) { flush(done); }});
}

void ClientSocket::flush(Done done) {
  // The socket then counts as writable only when nothing is left to send.
  limit_unsent(1);
  tcp_.async_wait(Tcp::wait_write, Completion{[this, done = std::move(done)](bool succeeded) {
                    SocketError ignored;
                    tcp_.shutdown(Tcp::shutdown_send, ignored);
                    done(succeeded);
                  }});
}

void ClientSocket::drain(std::size_t limit, Done done) {
  tls_.reset();
  read([this, limit, done = std::move(done)](std::string_view bytes) {
    if (bytes.empty() || bytes.size() >= limit) return done(bytes.empty());
    drain(limit - bytes.size(), done);
  });
}

void ClientSocket::abandon_output() {
  SocketError ignored;
  tcp_.set_option(Tcp::linger(true, 0), ignored);
}

void ClientSocket::close() {
  SocketError ignored;
  tcp_.close(ignored);
}

}  // namespace polydra::core
