#include "controller/wiring/tls_server.hpp"

#include <httplib.h>
#include <openssl/ssl.h>

namespace polydra::controller::wiring {
namespace {

// The API server takes a pod of up to 3 MiB, and wraps it.
constexpr std::size_t max_body_size = 4 * core::mib;
constexpr std::size_t max_connection_size = max_body_size + 256 * core::kib;
constexpr Duration max_reading_time = 5s;
constexpr std::size_t server_threads = 16;

// The library bounds neither headers nor a request that trickles in. A connection has one thread
// from start to end.
struct ReadBudget {
  std::size_t spent = 0;
  TimePoint deadline{};

  static ReadBudget& of_this_thread() {
    thread_local ReadBudget budget;
    return budget;
  }
};

// NOLINTNEXTLINE(readability-non-const-parameter): OpenSSL's signature.
long charge_read(BIO* /*socket*/, int operation, const char* /*data*/, std::size_t /*length*/,
                 int /*number*/, long /*argument*/, int result, std::size_t* processed) {
  auto& budget = ReadBudget::of_this_thread();
  if (operation == (BIO_CB_READ | BIO_CB_RETURN) && result > 0) budget.spent += *processed;
  if (operation != BIO_CB_READ) return result;
  return budget.spent > max_connection_size || Clock::now() > budget.deadline ? -1 : result;
}

void begin_budget(const SSL* connection, int event, int /*value*/) {
  auto* socket = SSL_get_rbio(connection);
  if ((event & SSL_CB_HANDSHAKE_START) == 0 || BIO_get_callback_ex(socket) != nullptr) return;
  ReadBudget::of_this_thread() = {0, after(max_reading_time)};
  BIO_set_callback_ex(socket, charge_read);
}

int choose_certificate(SSL* connection, void* source) {
  const auto certificate = (*static_cast<TlsServer::CertificateSource*>(source))();
  return certificate && certificate->present_on(connection) ? 1 : 0;
}

// 0 if the body may be read. The library would read and inflate any other without a limit.
int status_before_body(const httplib::Request& request, const TlsServer::Handlers& handlers) {
  if (!handlers.contains(request.path)) return 404;
  if (request.method != "POST") return 405;
  if (!request.ranges.empty()) return 416;
  const bool is_json = request.get_header_value("Content-Type").starts_with("application/json");
  if (!is_json || request.has_header("Content-Encoding")) return 415;
  const auto length = core::parse_int(request.get_header_value("Content-Length")).value_or(0);
  return static_cast<std::size_t>(length) > max_body_size ? 413 : 0;
}

void serve_post(const TlsServer::Handler& handler, const httplib::ContentReader& read,
                httplib::Response& response) {
  std::string body;
  const bool is_whole = read([&](const char* data, std::size_t size) {
    return body.append(data, size).size() <= max_body_size;
  });
  if (!is_whole) {
    response.status = body.size() > max_body_size ? 413 : 400;
    return;
  }
  const auto page = std::make_shared<const core::Page>(handler(body));
  response.status = page->status;
  // Given a whole text, the library might spend seconds on Brotli.
  response.set_content_provider(page->body.size(), page->type,
                                [page](std::size_t offset, std::size_t, httplib::DataSink& sink) {
                                  const auto rest = std::string_view(page->body).substr(offset);
                                  return sink.write(rest.data(), rest.size());
                                });
}

}  // namespace

TlsServer::TlsServer(const core::Endpoint& endpoint, CertificateSource certificate,
                     const Handlers& handlers)
    : certificate_(std::move(certificate)),
      server_(std::make_unique<httplib::SSLServer>([this](SSL_CTX& context) {
        SSL_CTX_set_options(&context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
        SSL_CTX_set_session_cache_mode(&context, SSL_SESS_CACHE_OFF);
        SSL_CTX_set_num_tickets(&context, 0);
        SSL_CTX_set_cert_cb(&context, choose_certificate, &certificate_);
        SSL_CTX_set_info_callback(&context, begin_budget);
        return SSL_CTX_set_min_proto_version(&context, TLS1_2_VERSION) == 1;
      })) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(server_threads); };
  // An idle connection would keep a thread.
  server_->set_keep_alive_max_count(1);
  server_->set_keep_alive_timeout(2);
  server_->set_read_timeout(2);
  server_->set_tcp_nodelay(true);
  server_->set_pre_routing_handler([handlers](const auto& request, auto& response) {
    const auto status = status_before_body(request, handlers);
    if (status == 0) return httplib::Server::HandlerResponse::Unhandled;
    response.status = status;
    return httplib::Server::HandlerResponse::Handled;
  });
  for (const auto& route : handlers) {
    server_->Post(route.first,
                  [handler = route.second](const httplib::Request&, httplib::Response& response,
                                           const httplib::ContentReader& read) {
                    serve_post(handler, read, response);
                  });
  }
  // In place of the library's SO_REUSEPORT, with which a port in use would go unnoticed.
  const auto listener = std::make_shared<int>(-1);
  server_->set_socket_options([listener](int socket) {
    const int on = 1;
    ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    *listener = socket;
  });
  // The library's backlog of 5 would hold up the pods of a Job, which come all at once.
  if (!server_->bind_to_port(endpoint.host, endpoint.port) || ::listen(*listener, SOMAXCONN) != 0) {
    throw Error("cannot listen on {}:{}, which is in use or not this machine's; set wiring.listen",
                endpoint.host, endpoint.port);
  }
  thread_ = std::jthread([this] {
    server_->listen_after_bind();
    ended_ = true;
  });
}

TlsServer::~TlsServer() {
  // A stop that comes before the loop has begun would be lost.
  while (!server_->is_running() && !ended_) std::this_thread::yield();
  server_->stop();
}

}  // namespace polydra::controller::wiring
