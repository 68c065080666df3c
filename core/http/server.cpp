#include "core/http/server.hpp"

#include <algorithm>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/http/status.hpp>
#include <list>

#include "core/base/error.hpp"
#include "core/base/text.hpp"
#include "core/base/worker.hpp"
#include "core/http/client_socket.hpp"
#include "core/http/request_parser.hpp"

namespace polydra::core {
namespace {

namespace asio = boost::asio;
using Acceptor = asio::basic_socket_acceptor<asio::ip::tcp, asio::io_context::executor_type>;
using Timer =
    asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, asio::io_context::executor_type>;
using AsioError = boost::system::error_code;
using SharedPage = std::shared_ptr<const Page>;

constexpr Duration accept_pause = 50ms;
constexpr Duration drain_time = 1s;
constexpr std::size_t drain_size = mib;
constexpr std::size_t small_response_size = 16 * kib;
// What a client has left, once the server stops, to finish its request or to read its response.
constexpr Duration stopping_time = 2s;
// The same for a client that has sent nothing, such as a browser's spare connection.
constexpr Duration silent_stopping_time = 200ms;

/// One call of a handler, on a thread that ends with it.
struct Job {
  /// Requests with equal keys may share a job.
  std::optional<std::string> key;
  std::size_t body_size = 0;
  std::jthread thread{};
};

/// A handler, and its calls that are running.
struct Lane {
  std::function<std::optional<Page>(const HttpRequest&)> handler;
  std::size_t threads = 1;
  std::list<Job> jobs{};
};

/// One connection, from its accept to its close.
struct Exchange {
  enum class Phase { silent, reading, handling, writing, draining, closed };

  Exchange(ClientSocket::Tcp accepted, const ServerLimits& limits)
      : timer(accepted.get_executor()),
        socket(std::move(accepted)),
        parser(limits.header_size, limits.body_size) {}

  /// A handler that has been called has taken the body.
  [[nodiscard]] std::size_t body_memory() const { return parser.body.capacity(); }

  const TimePoint start = Clock::now();
  Phase phase = Phase::silent;
  Timer timer;
  ClientSocket socket;
  RequestParser parser;
  HttpRequest request;
  // The next three are set in the phase `handling`. An exchange without a job is still queued.
  Lane* lane = nullptr;
  std::optional<std::string> key;
  const Job* job = nullptr;
  std::string response_head;
  SharedPage page;
};

using Phase = Exchange::Phase;
using ExchangePtr = std::shared_ptr<Exchange>;

SharedPage refusal_page(int status, std::string body = "") {
  return std::make_shared<const Page>(Page{.body = std::move(body), .status = status});
}

// 0 if the body may be read.
int status_before_body(const RequestHead& head, const Routes& routes) {
  const auto route = routes.find(head.path);
  if (route == routes.end()) return 404;
  const bool takes_json = route->second.kind == Route::Kind::json_post;
  if (takes_json && head.method != "POST") return 405;
  if (!takes_json && head.method != "GET" && head.method != "HEAD") return 404;
  // A second request would get another page, so ranges of the two would not fit together.
  if (head.has_range) return 416;
  const bool is_json = head.content_type.starts_with("application/json") && !head.has_encoding;
  return takes_json && !is_json ? 415 : 0;
}

std::set<std::string> parameters_in(std::string_view query, const Route& route) {
  std::set<std::string> found;
  for (const auto& pair : split(query, '&')) {
    auto name = pair.substr(0, pair.find('='));
    if (std::ranges::count(route.parameters, name) != 0) found.insert(std::move(name));
  }
  return found;
}

std::string response_head_of(const Page& page) {
  namespace http = boost::beast::http;
  auto head = fmt::format(
      "HTTP/1.1 {} {}\r\nContent-Length: {}\r\nConnection: close\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\n",
      page.status, std::string(http::obsolete_reason(http::int_to_status(page.status))),
      page.body.size());
  if (!page.body.empty()) head += fmt::format("Content-Type: {}\r\n", page.type);
  for (const auto& [name, value] : page.headers) head += fmt::format("{}: {}\r\n", name, value);
  return head + "\r\n";
}

// Null if a guard lets the request pass.
SharedPage call_handler(const Lane& lane, const HttpRequest& request) {
  try {
    auto page = lane.handler(request);
    return page ? std::make_shared<const Page>(std::move(*page)) : nullptr;
  } catch (const std::exception& error) {
    log::warn("cannot answer an HTTP request: {}", error.what());
    return refusal_page(500, "the server failed to make an answer; its log has the cause\n");
  }
}

AsioError listen_at(Acceptor& acceptor, const asio::ip::tcp::endpoint& address, bool shares_port) {
  AsioError error;
  acceptor.close(error);
  acceptor.open(address.protocol(), error);
  if (error) return error;
  const int on = 1;
  if (shares_port) ::setsockopt(acceptor.native_handle(), SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
  acceptor.set_option(Acceptor::reuse_address(true), error);
  if (address.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false), error);
  acceptor.non_blocking(true, error);
  if (!error) acceptor.bind(address, error);
  // The backlog is long because the pods of a Job come all at once.
  if (!error) acceptor.listen(SOMAXCONN, error);
  return error;
}

void configure_tls(SSL_CTX* context, std::function<bool(SSL*)>& present_certificate) {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_cert_cb(
      context,
      [](SSL* connection, void* present) {
        return (*static_cast<std::function<bool(SSL*)>*>(present))(connection) ? 1 : 0;
      },
      &present_certificate);
}

}  // namespace

/// Apart from construction, destruction and the handlers, everything here runs on its one thread.
class HttpServer::Loop {
 public:
  Loop(ServerOptions options, Routes routes)
      : options_(std::move(options)), routes_(std::move(routes)) {
    for (const auto& [path, route] : routes_) lanes_[path] = {route.answer, route.threads};
    if (options_.present_certificate) {
      tls_.emplace(asio::ssl::context::tls_server);
      configure_tls(tls_->native_handle(), options_.present_certificate);
    }
    listen();
    await_client();
    thread_ = std::jthread([this] { run(); });
  }

  ~Loop() {
    asio::post(io_, [this] { stop(); });
  }

 private:
  void run() {
    name_thread("http");
    while (!io_.stopped()) {
      try {
        io_.run();
      } catch (const std::exception& error) {
        // The connection that it happened to is closed at its deadline.
        log::warn("cannot serve a connection to {}: {}", options_.setting, error.what());
      }
    }
  }

  // The thread ends after the last connection and the last handler.
  void stop() {
    AsioError ignored;
    acceptor_.close(ignored);
    pause_.cancel();
    for (const auto& exchange : snapshot()) set_deadline(exchange, exchange->timer.expiry());
  }

  [[nodiscard]] bool is_stopping() const { return !acceptor_.is_open(); }

  /// For loops that may close some of them. The oldest is first.
  [[nodiscard]] std::vector<ExchangePtr> snapshot() const { return exchanges_; }

  // Accepting.

  void listen() {
    const auto& [host, port] = options_.endpoint;
    AsioError error;
    asio::ip::tcp::resolver resolver(io_);
    for (const auto& address : resolver.resolve(host, std::to_string(port),
                                                asio::ip::tcp::resolver::numeric_service, error)) {
      error = listen_at(acceptor_, address.endpoint(), options_.shares_port);
      if (!error) return;
    }
    throw Error("cannot listen on {}:{}: {}; set {} to a free port of this machine", host, port,
                error.message(), options_.setting);
  }

  // One client at a time, so that those already accepted are read in between.
  void await_client() {
    if (is_stopping()) return;
    acceptor_.async_wait(Acceptor::wait_read, [this](const AsioError&) {
      if (is_stopping()) return;
      if (accept_one()) return await_client();
      pause_.expires_after(accept_pause);
      pause_.async_wait([this](const AsioError&) { await_client(); });
    });
  }

  /// False if trying again at once would not help.
  bool accept_one() {
    if (exchanges_.size() >= limits_.connections && !drop_one()) return false;
    try {
      asio::ip::tcp::endpoint peer;
      ClientSocket::Tcp socket(io_);
      AsioError error;
      acceptor_.accept(socket, peer, error);
      if (error == asio::error::would_block) return true;
      if (error) throw Error("{}", error.message());
      begin(std::make_shared<Exchange>(std::move(socket), limits_), peer);
      return true;
    } catch (const std::exception& error) {
      // Descriptors or memory have run out, and may do so again at every other client.
      if (Clock::now() >= next_warning_) {
        log::warn("cannot accept a connection to {}: {}; retrying", options_.setting, error.what());
        next_warning_ = after(1min);
      }
      return drop_one();
    }
  }

  // Connections are grouped by what they wait for: their request, one handler, or their reader. The
  // largest group loses the oldest of its busiest address, so no kind of client can crowd out
  // another, such as a probe.
  bool drop_one() {
    std::map<std::pair<Phase, const Lane*>, std::vector<ExchangePtr>> groups;
    for (const auto& exchange : exchanges_) {
      const auto phase = exchange->phase == Phase::silent ? Phase::reading : exchange->phase;
      groups[{phase, exchange->lane}].push_back(exchange);
    }
    const auto largest =
        std::ranges::max_element(groups, {}, [](const auto& group) { return group.second.size(); });
    if (largest == groups.end()) return false;
    std::map<std::string_view, std::size_t> by_address;
    for (const auto& exchange : largest->second) ++by_address[exchange->request.address];
    const auto oldest = *std::ranges::max_element(largest->second, {}, [&](const auto& exchange) {
      return by_address.at(exchange->request.address);
    });
    if (Clock::now() - oldest->start < limits_.protected_age) return false;
    close(oldest);
    return true;
  }

  // A connection's deadline and its end.

  void enter(const ExchangePtr& exchange, Phase phase, Duration limit) {
    exchange->phase = phase;
    exchange->lane = nullptr;
    exchange->job = nullptr;
    set_deadline(exchange, after(limit));
  }

  void set_deadline(const ExchangePtr& exchange, TimePoint deadline) {
    if (is_stopping() && exchange->phase != Phase::handling) {
      const bool is_idle = exchange->phase == Phase::silent || exchange->phase == Phase::draining;
      deadline = std::min(deadline, after(is_idle ? silent_stopping_time : stopping_time));
    }
    exchange->timer.expires_at(deadline);
    exchange->timer.async_wait([this, exchange](const AsioError& cancelled) {
      // A wait that had already ended when the deadline was moved is not cancelled.
      if (cancelled || exchange->timer.expiry() > Clock::now()) return;
      if (exchange->phase != Phase::handling) return close(exchange);
      respond(exchange, refusal_page(503, "the server could not make an answer in time\n"));
    });
  }

  void close(const ExchangePtr& exchange) {
    if (exchange->phase == Phase::writing) exchange->socket.abandon_output();
    exchange->phase = Phase::closed;
    exchange->socket.close();
    exchange->timer.cancel();
    std::erase(exchanges_, exchange);
  }

  /// A callback that goes on with `next` unless the operation failed or the connection was closed.
  ClientSocket::Done then(const ExchangePtr& exchange, void (Loop::*next)(const ExchangePtr&)) {
    return [this, exchange, next](bool succeeded) {
      (this->*(succeeded && exchange->phase != Phase::closed ? next : &Loop::close))(exchange);
    };
  }

  // Reading.

  void begin(const ExchangePtr& exchange, const asio::ip::tcp::endpoint& peer) {
    exchange->request.address = peer.address().to_string();
    enter(exchange, Phase::silent, limits_.request_time);
    exchanges_.push_back(exchange);
    exchange->socket.await_data(then(exchange, &Loop::open));
  }

  void open(const ExchangePtr& exchange) {
    exchange->phase = Phase::reading;
    if (is_stopping()) set_deadline(exchange, exchange->start + limits_.request_time);
    if (!tls_) return read(exchange);
    if (exchange->socket.sent_plain_text())
      return respond(exchange, refusal_page(400, "this port serves TLS; use https://\n"));
    exchange->socket.handshake(*tls_, then(exchange, &Loop::read));
  }

  void read(const ExchangePtr& exchange) {
    exchange->socket.read([this, exchange](std::string_view bytes) {
      if (bytes.empty() || exchange->phase == Phase::closed) return close(exchange);
      parse(exchange, bytes);
    });
  }

  void parse(const ExchangePtr& exchange, std::string_view bytes) {
    auto& parser = exchange->parser;
    const auto memory = exchange->body_memory();
    const int malformed = parser.feed(bytes);
    const int unwanted = parser.is_header_done() ? status_before_body(parser.head, routes_) : 0;
    if (unwanted != 0 || malformed != 0)
      return respond(exchange, refusal_page(unwanted != 0 ? unwanted : malformed));
    if (exchange->body_memory() > memory) limit_bodies();
    if (exchange->phase == Phase::closed) return;
    if (parser.is_done()) return admit(exchange);
    if (!parser.is_header_done() || !std::exchange(parser.head.expects_continue, false))
      return read(exchange);
    exchange->socket.write("HTTP/1.1 100 Continue\r\n\r\n", "", then(exchange, &Loop::read));
  }

  void limit_bodies() {
    while (true) {
      std::size_t total = 0;
      for (const auto& exchange : exchanges_) total += exchange->body_memory();
      if (total <= limits_.all_bodies_size) return;
      const auto largest = *std::ranges::max_element(exchanges_, {}, &Exchange::body_memory);
      close(largest);
    }
  }

  // Handling.

  void admit(const ExchangePtr& exchange) {
    auto& head = exchange->parser.head;
    const auto& route = routes_.at(head.path);
    exchange->request.parameters = parameters_in(head.query, route);
    exchange->request.authorization = std::move(head.authorization);
    if (!route.guarded || !options_.guard) return enqueue_for_route(exchange);
    enqueue(exchange, guard_lane_, exchange->request.authorization);
  }

  void enqueue_for_route(const ExchangePtr& exchange) {
    const auto& path = exchange->parser.head.path;
    const auto& parameters = exchange->request.parameters;
    std::optional<std::string> key;
    if (routes_.at(path).kind == Route::Kind::page)
      key = join({parameters.begin(), parameters.end()}, "&");
    enqueue(exchange, lanes_.at(path), std::move(key));
  }

  void enqueue(const ExchangePtr& exchange, Lane& lane, std::optional<std::string> key) {
    enter(exchange, Phase::handling, limits_.handler_time);
    exchange->lane = &lane;
    exchange->key = std::move(key);
    start_jobs(lane);
  }

  static bool is_queued_at(const Exchange& exchange, const Lane& lane) {
    return exchange.phase == Phase::handling && exchange.lane == &lane && exchange.job == nullptr;
  }

  // Parsed JSON can take thirty times its text, so large bodies take turns. The extra quarter lets
  // ordinary ones pass them.
  [[nodiscard]] bool may_start(const Exchange& exchange, const Lane& lane) const {
    auto size = exchange.parser.body.size();
    for (const auto& job : lane.jobs) {
      if (exchange.key && job.key == exchange.key) return false;
      size += job.body_size;
    }
    return lane.jobs.size() < lane.threads && size <= limits_.body_size + limits_.body_size / 4;
  }

  void start_jobs(Lane& lane) {
    for (const auto& exchange : snapshot()) {
      if (is_queued_at(*exchange, lane) && may_start(*exchange, lane)) start_job(exchange, lane);
    }
  }

  void start_job(const ExchangePtr& first, Lane& lane) {
    auto request = first->request;
    if (&lane != &guard_lane_) request.body.swap(first->parser.body);
    const auto job = lane.jobs.insert(lane.jobs.end(), Job{first->key, request.body.size()});
    for (const auto& exchange : exchanges_) {
      const bool shares =
          first->key && is_queued_at(*exchange, lane) && exchange->key == first->key;
      if (exchange == first || shares) exchange->job = &*job;
    }
    // The guard keeps the loop running until the handler returns, even if its clients have gone.
    const auto deliver = [this, &lane, job, work = asio::make_work_guard(io_)](SharedPage page) {
      asio::post(work.get_executor(),
                 [this, &lane, job, page = std::move(page)] { end_job(lane, job, page); });
    };
    try {
      job->thread = std::jthread([&lane, deliver, request = std::move(request)]() mutable {
        name_thread("http-handler");
        // The request is freed first, since the loop joins this thread when it gets the page.
        auto page = call_handler(lane, std::exchange(request, {}));
        deliver(std::move(page));
      });
    } catch (const std::system_error& error) {
      deliver(
          refusal_page(503, fmt::format("the server cannot start a thread: {}\n", error.what())));
    }
  }

  void end_job(Lane& lane, std::list<Job>::iterator job, const SharedPage& page) {
    auto served = snapshot();
    std::erase_if(served, [&](const auto& exchange) { return exchange->job != &*job; });
    lane.jobs.erase(job);
    if (page && !served.empty()) make_room_for(*page);
    for (const auto& exchange : served)
      page ? respond(exchange, page) : enqueue_for_route(exchange);
    start_jobs(lane);
  }

  // Writing.

  void make_room_for(const Page& page) {
    auto total = page.body.size();
    // The limit on connections bounds these, and a probe should not end a large download.
    if (total <= small_response_size) return;
    std::set<const Page*> counted;
    auto newest_first = snapshot();
    std::ranges::reverse(newest_first);
    for (const auto& exchange : newest_first) {
      const auto& held = exchange->page;
      if (!held) continue;
      if (counted.insert(held.get()).second) total += held->body.size();
      if (total > limits_.all_responses_size) close(exchange);
    }
  }

  void respond(const ExchangePtr& exchange, SharedPage page) {
    enter(exchange, Phase::writing, limits_.response_time);
    std::string().swap(exchange->parser.body);
    exchange->page = std::move(page);
    exchange->response_head = response_head_of(*exchange->page);
    const bool has_body = exchange->parser.head.method != "HEAD";
    exchange->socket.write(exchange->response_head,
                           has_body ? exchange->page->body : std::string_view(),
                           then(exchange, &Loop::finish));
  }

  void finish(const ExchangePtr& exchange) {
    exchange->page.reset();
    exchange->socket.finish_writing(then(exchange, &Loop::drain));
  }

  void drain(const ExchangePtr& exchange) {
    enter(exchange, Phase::draining, drain_time);
    exchange->socket.drain(drain_size, then(exchange, &Loop::close));
  }

  ServerOptions options_;
  const ServerLimits& limits_ = options_.limits;
  const Routes routes_;
  std::map<std::string, Lane> lanes_;
  Lane guard_lane_{options_.guard, guard_threads};
  std::optional<asio::ssl::context> tls_;
  asio::io_context io_{1};
  Acceptor acceptor_{io_};
  Timer pause_{io_};
  TimePoint next_warning_{};
  /// In the order in which they were accepted.
  std::vector<ExchangePtr> exchanges_;
  std::jthread thread_;
};

HttpServer::HttpServer(const ServerOptions& options, Routes routes) {
  try {
    loop_ = std::make_unique<Loop>(options, std::move(routes));
  } catch (const boost::system::system_error& error) {
    throw Error("cannot serve {}: {}", options.setting, error.what());
  }
}

HttpServer::~HttpServer() = default;

}  // namespace polydra::core
