#include "core/http/server.hpp"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <fstream>
#include <thread>

#include "core/base/error.hpp"
#include "unit/catch.hpp"
#include "unit/loopback_server.hpp"

namespace polydra::core {
namespace {

sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<std::uint16_t>(port)), {htonl(INADDR_LOOPBACK)}};
}

int unused_port() {
  const Fd socket(::socket(AF_INET, SOCK_STREAM, 0));
  auto address = loopback(0);
  socklen_t size = sizeof address;
  REQUIRE(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), size) == 0);
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin_port);
}

class Client {
 public:
  explicit Client(int port, std::string_view bytes = "", in_addr_t from = INADDR_LOOPBACK) {
    const sockaddr_in own{AF_INET, 0, {htonl(from)}};
    REQUIRE(::bind(socket_.get(), reinterpret_cast<const sockaddr*>(&own), sizeof own) == 0);
    const timeval limit{30, 0};
    const int on = 1;
    ::setsockopt(socket_.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    const auto address = loopback(port);
    REQUIRE(::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) ==
            0);
    send(bytes);
  }

  bool send(std::string_view bytes) {
    return ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL) == std::ssize(bytes);
  }

  /// Whether the server sends something, or closes, within that time.
  bool hears(std::chrono::milliseconds timeout = 30s) {
    pollfd wanted{socket_.get(), POLLIN, 0};
    return ::poll(&wanted, 1, static_cast<int>(timeout.count())) == 1;
  }

  /// All that comes until the server closes.
  std::string response() {
    std::string all;
    std::array<char, 64 * kib> buffer{};
    ssize_t size = 0;
    while ((size = ::read(socket_.get(), buffer.data(), buffer.size())) > 0)
      all.append(buffer.data(), size);
    REQUIRE((size == 0 || errno == ECONNRESET));
    return all;
  }

  /// 0 if there is no response.
  int status() {
    const auto text = response();
    return text.empty() ? 0 : std::stoi(text.substr(text.find(' '), 4));
  }

 private:
  Fd socket_{::socket(AF_INET, SOCK_STREAM, 0)};
};

std::string get_of(std::string_view target, std::string_view headers = "") {
  return fmt::format("GET {} HTTP/1.1\r\n{}\r\n", target, headers);
}

constexpr std::string_view post_start = "POST /post HTTP/1.1\r\nContent-Type: application/json\r\n";

std::string post_head(std::size_t size) {
  return fmt::format("{}Content-Length: {}\r\n\r\n", post_start, size);
}

std::string chunked_post(std::string_view chunks) {
  return fmt::format("{}Transfer-Encoding: chunked\r\n\r\n{}", post_start, chunks);
}

/// Handlers wait here until it is opened.
class Gate {
 public:
  void pass() {
    std::unique_lock lock(mutex_);
    ++arrivals_;
    changed_.notify_all();
    changed_.wait(lock, [&] { return is_open_; });
  }
  void open() {
    const std::lock_guard lock(mutex_);
    is_open_ = true;
    changed_.notify_all();
  }
  /// How many have come, once at least `least` have.
  int arrivals(int least) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, 30s, [&] { return arrivals_ >= least; });
    return arrivals_;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  int arrivals_ = 0;
  bool is_open_ = false;
};

constexpr std::size_t large_size = 8 * mib;

struct Served {
  ~Served() { gate.open(); }

  void start() {
    Routes routes;
    routes["/probe"].answer = [](const auto&) { return Page{"ok\n"}; };
    routes["/large"].answer = [](const auto&) { return Page{std::string(large_size, 'x')}; };
    routes["/throws"].answer = [](const auto&) -> Page { throw Error("a handler failed"); };
    routes["/gated"] = {.answer =
                            [this](const HttpRequest& request) {
                              gate.pass();
                              return Page{request.parameters.contains("flag") ? "with" : "without"};
                            },
                        .guarded = true,
                        .parameters = {"flag"}};
    routes["/post"] = {.answer =
                           [this](const HttpRequest& request) {
                             if (request.body.starts_with("wait")) gate.pass();
                             return Page{"got " + request.body};
                           },
                       .kind = Route::Kind::json_post,
                       .threads = 4};
    server.emplace(options, routes);
  }

  [[nodiscard]] int status_of(std::string_view request) const {
    return Client(port, request).status();
  }
  /// The server reads in order, so it has then seen all that earlier clients have sent.
  void probe() const { REQUIRE(status_of(get_of("/probe")) == 200); }

  [[nodiscard]] std::vector<Client> clients(int count, std::string_view bytes) const {
    std::vector<Client> all;
    all.reserve(count);
    for (int i = 0; i < count; ++i) all.emplace_back(port, bytes);
    return all;
  }

  const int port = unused_port();
  // No deadline comes to the rescue, unless a test shortens it.
  ServerOptions options{.endpoint = {"127.0.0.1", port},
                        .setting = "test.listen",
                        .limits = {.request_time = 1h, .handler_time = 1h, .response_time = 1h}};
  Gate gate;
  std::optional<HttpServer> server;
};

TEST_CASE_METHOD(Served, "each kind of wrong request gets its status") {
  start();
  const std::string filler(40 * kib, 'x');
  const std::map<std::string, int> cases{
      {get_of("/probe?a=b"), 200},
      {"GET /probe HTTP/1.0\r\n\r\n", 200},
      {get_of("/none"), 404},
      {"DELETE /probe HTTP/1.1\r\n\r\n", 404},
      {get_of("/post"), 405},
      {get_of("/probe", "Range: bytes=0-1\r\n"), 416},
      {"POST /post HTTP/1.1\r\n\r\n", 415},
      {get_of("/throws"), 500},
      {"\xff\xfe nonsense\r\n\r\n", 400},
      {get_of("/probe", "Content-Length: -1\r\n"), 400},
      {get_of("/" + filler), 414},
      {get_of("/probe", "X: " + filler + "\r\n"), 431},
      {get_of("/probe", "X: folded\r\n " + std::string(8 * kib, 'x') + "\r\n"), 431},
      {post_head(kib) + std::string(kib, 'x'), 200},
      {post_head(kib + 1), 413},
      {post_head(kib + 1) + std::string(kib + 1, 'x'), 413},
      {chunked_post("400\r\n" + std::string(kib, 'x') + "\r\n1\r\n"), 413},
      {chunked_post("1;" + filler), 431},
      {chunked_post("0\r\nX: " + filler), 431},
      {chunked_post("nonsense\r\n"), 400}};
  for (const auto& [request, status] : cases) {
    CAPTURE(request.substr(0, 100));
    CHECK(status_of(request) == status);
  }
}

std::ptrdiff_t threads_named(const std::string& name) {
  return std::ranges::count_if(list_directory("/proc/self/task"), [&](const std::string& id) {
    // A thread may end between the list and the read.
    std::string found;
    std::ifstream("/proc/self/task/" + id + "/comm") >> found;
    return found == name;
  });
}

TEST_CASE_METHOD(Served, "a handler has a thread only while it runs") {
  start();
  Client client(port, get_of("/gated"));
  gate.arrivals(1);
  CHECK(threads_named("http-handler") == 1);
  gate.open();
  CHECK(client.status() == 200);
  CHECK(eventually([] { return threads_named("http-handler") == 0; }));
  CHECK(threads_named("http") == 1);
}

TEST_CASE_METHOD(Served, "HEAD gets the headers of GET and no body") {
  start();
  const auto whole = Client(port, get_of("/probe")).response();
  CHECK(whole.find("X-Content-Type-Options: nosniff\r\n") != std::string::npos);
  CHECK(whole.find("Cache-Control: no-store\r\n") != std::string::npos);
  CHECK(Client(port, "HEAD /probe HTTP/1.1\r\n\r\n").response() + "ok\n" == whole);
}

TEST_CASE_METHOD(Served, "a request may arrive a byte at a time") {
  start();
  for (const auto& [request, answer] :
       {std::pair(post_head(2) + "ab", "got ab"),
        {chunked_post("1;x=y\r\na\r\n1\r\nb\r\n0\r\nRange: no\r\n\r\n"), "got ab"},
        {chunked_post("0\r\n\r\n"), "got "}}) {
    Client client(port);
    for (const char byte : request) {
      client.send({&byte, 1});
      probe();
    }
    CHECK(client.response().ends_with(answer));
  }
}

TEST_CASE_METHOD(Served, "headers that arrive one at a time count together") {
  options.limits.header_size = 256;
  start();
  Client client(port, "GET /probe HTTP/1.1\r\n");
  for (int i = 0; i < 50; ++i) {
    client.send("X: y\r\n");
    probe();
  }
  CHECK(client.status() == 431);
}

TEST_CASE_METHOD(Served, "a client that expects 100 Continue gets it") {
  start();
  Client client(port,
                fmt::format("{}Expect: 100-continue\r\nContent-Length: 1\r\n\r\n", post_start));
  REQUIRE(client.hears());
  client.send("a");
  const auto response = client.response();
  CHECK(response.starts_with("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\n"));
  CHECK(response.ends_with("got a"));
}

TEST_CASE_METHOD(Served, "a request that trickles in ends at its deadline") {
  options.limits.request_time = 100ms;
  start();
  Client client(port, "GET /probe HTTP/1.1\r\nX: ");
  for (int i = 0; i < 3000 && !client.hears(10ms); ++i) client.send("x");
  CHECK(client.status() == 0);
}

TEST_CASE_METHOD(Served, "a response that is not read ends at its deadline") {
  options.limits.response_time = 100ms;
  start();
  Client client(port, get_of("/large"));
  REQUIRE(client.hears());
  for (int i = 0; i < 3000 && client.send("x"); ++i) std::this_thread::sleep_for(10ms);
  CHECK(client.response().size() < large_size);
}

TEST_CASE_METHOD(Served, "a stuck handler's clients get 503 at the deadline") {
  options.limits.handler_time = 100ms;
  start();
  for (auto& client : clients(2, get_of("/gated"))) CHECK(client.status() == 503);
}

TEST_CASE_METHOD(Served, "a probe gets in whatever fills the server") {
  options.limits.connections = 8;
  start();
  const auto bytes = GENERATE(std::string(), std::string("GET /pro"), get_of("/gated"),
                              get_of("/large"), post_head(4) + "wait");
  auto crowd = clients(40, bytes);
  probe();
  CHECK(std::ranges::any_of(crowd, [](auto& one) { return one.response().size() < large_size; }));
}

TEST_CASE_METHOD(Served, "idle connections do not push out a request that is being answered") {
  options.limits.connections = 8;
  start();
  Client scraper(port, get_of("/gated"));
  gate.arrivals(1);
  const auto crowd = clients(40, "");
  probe();
  gate.open();
  CHECK(scraper.status() == 200);
}

TEST_CASE_METHOD(Served, "a crowd from one address does not push out another's slow request") {
  options.limits.connections = 8;
  start();
  Client distant(port, "GET /pro", INADDR_LOOPBACK + 1);
  const auto crowd = clients(40, "GET /pro");
  probe();
  distant.send("be HTTP/1.1\r\n\r\n");
  CHECK(distant.status() == 200);
}

TEST_CASE_METHOD(Served, "a burst waits in the backlog while the connections are young") {
  options.limits.connections = 4;
  options.limits.protected_age = 1h;
  start();
  auto burst = clients(12, post_head(4) + "wait");
  CHECK(gate.arrivals(4) == 4);
  gate.open();
  for (auto& waiting : burst) {
    Client client(std::move(waiting));
    CHECK(client.status() == 200);
  }
}

TEST_CASE_METHOD(Served, "requests that wait together share one answer, but not an older one") {
  start();
  Client first(port, get_of("/gated"));
  gate.arrivals(1);
  std::vector<Client> later;
  later.reserve(20);
  for (int i = 0; i < 20; ++i) later.emplace_back(port, get_of(fmt::format("/gated?other{}", i)));
  Client flagged(port, get_of("/gated?a&flag=1"));
  probe();
  gate.open();
  for (auto& client : later) CHECK(client.response().ends_with("without"));
  CHECK(flagged.response().ends_with("with"));
  CHECK(gate.arrivals(0) == 3);
}

TEST_CASE_METHOD(Served, "unread responses are dropped, oldest first, beyond their total size") {
  options.limits.all_responses_size = 2 * large_size;
  start();
  std::vector<Client> readers;
  for (int i = 0; i < 4; ++i) REQUIRE(readers.emplace_back(port, get_of("/large")).hears());
  for (int i = 0; i < 4; ++i) CHECK((readers[i].response().size() > large_size) == (i >= 2));
}

TEST_CASE_METHOD(Served, "the largest bodies are dropped beyond their total size") {
  options.limits.body_size = mib;
  options.limits.all_bodies_size = 2 * mib + kib;
  start();
  Client small(port, post_head(101) + "x");
  auto large = clients(5, post_head(mib) + "x");
  for (int i = 0; i < 3; ++i) CHECK(large[i].status() == 0);
  small.send(std::string(100, 'x'));
  CHECK(small.status() == 200);
  large[4].send(std::string(mib - 1, 'x'));
  CHECK(large[4].status() == 200);
}

TEST_CASE_METHOD(Served, "large bodies are handled one at a time, and small ones pass them") {
  start();
  auto large = clients(3, post_head(kib) + "wait" + std::string(kib - 4, 'x'));
  CHECK(status_of(post_head(2) + "ab") == 200);
  CHECK(gate.arrivals(1) == 1);
  gate.open();
  for (auto& client : large) CHECK(client.status() == 200);
}

TEST_CASE_METHOD(Served, "a guard decides for each token, and only on guarded routes") {
  Gate review;
  options.guard = [&](const HttpRequest& request) -> std::optional<Page> {
    if (request.authorization == "slow") review.pass();
    if (request.authorization == "good" && request.address == "127.0.0.1") return std::nullopt;
    return Page{.status = 401};
  };
  gate.open();
  start();
  auto slow = clients(20, get_of("/gated", "Authorization: slow\r\n"));
  CHECK(status_of(get_of("/gated", "Authorization: good\r\n")) == 200);
  CHECK(status_of(get_of("/gated")) == 401);
  CHECK(status_of(get_of("/probe")) == 200);
  CHECK(review.arrivals(1) == 1);
  review.open();
  for (auto& client : slow) CHECK(client.status() == 401);
  CHECK(gate.arrivals(0) == 1);
  server.reset();
}

TEST_CASE_METHOD(Served, "stopping finishes the requests that have begun and waits for no other") {
  start();
  Client silent(port);
  Client handled(port, get_of("/gated"));
  Client arriving(port, post_head(2) + "a");
  probe();
  const std::jthread stopping([this] { server.reset(); });
  CHECK(silent.status() == 0);
  arriving.send("b");
  gate.open();
  CHECK(arriving.status() == 200);
  CHECK(handled.status() == 200);
}

TEST_CASE_METHOD(Served, "a port in use is refused unless both servers share it") {
  options.shares_port = GENERATE(false, true);
  start();
  if (options.shares_port) {
    CHECK_NOTHROW(HttpServer(options, {}));
  } else {
    CHECK_THROWS_WITH(HttpServer(options, {}),
                      fmt::format("cannot listen on 127.0.0.1:{}: Address already in use; set "
                                  "test.listen to a free port of this machine",
                                  port));
  }
}

}  // namespace
}  // namespace polydra::core
