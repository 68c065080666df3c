// Decisions of the API client that should match those of Kubernetes' own client.
#include "core/kube/api_client.hpp"

#include "core/base/json.hpp"
#include "core/http/proxy.hpp"
#include "unit/catch.hpp"

namespace polydra::core {
namespace {

TEST_CASE("NO_PROXY is read as Go reads it") {
  struct Case {
    const char* server;
    const char* no_proxy;
    bool direct;
  };
  for (const auto& [server, no_proxy, direct] : std::vector<Case>{
           {"api.corp.test", "", false},
           {"api.corp.test", "other.test, *", true},
           {"api.corp.test", "corp.test", true},
           {"corp.test", "corp.test", true},
           {"api.mycorp.test", "corp.test", false},
           {"API.corp.test/prefix", " .Corp.test ,,", true},
           {"corp.test", ".corp.test", false},
           {"api.corp.test", "*.corp.test", true},
           {"corp.test", "*.corp.test", false},
           {"api.corp.test:6443", "corp.test:6443", true},
           {"api.corp.test:6443", "corp.test:443", false},
           {"api.corp.test", "corp.test:443", true},
           {"api.corp.test", ":443,[", false},
           {"10.96.0.1", "10.96.0.1:443", true},
           {"10.96.0.1", "0.1", false},
           {"10.111.0.1", "10.96.0.0/12", true},
           {"10.112.0.1", "10.96.0.0/12", false},
           {"10.96.0.1", "10.96.0.1/33,10.96.0.1/,::/0", false},
           {"[fd00::1]:6443", "fd00:0::1", true},
           {"[fd00::1]:6443", "[fd00::1]:6443", true},
           {"[fd00::1]", "[fd00::1]:6443", false},
           {"[fd00::1]", "fc00::/7", true},
           {"localhost:6443", "", true},
           {"127.0.0.2", "", true},
           {"[::1]:6443", "", true},
           {"127.corp.test", "", false},
       }) {
    CAPTURE(server, no_proxy);
    CHECK(proxy_for(std::string("https://") + server, "", {"proxy.test:3128", "", no_proxy}) ==
          (direct ? "" : "http://proxy.test:3128"));
  }
}

TEST_CASE("a proxy is chosen by the server's scheme, unless the kubeconfig names one") {
  CHECK(proxy_for("https://api.test", "", {.http_proxy = "a.test"}).empty());
  CHECK(proxy_for("http://api.test", "", {.http_proxy = "a.test"}) == "http://a.test:80");
  CHECK(proxy_for("https://localhost", "https://me:secret@b.test/", {"a.test", "", "*"}) ==
        "https://me:secret@b.test:443");
  CHECK(proxy_for("https://api.test", "socks5://b.test", {}) == "socks5h://b.test:1080");
}

TEST_CASE("a token may go over TLS, or in the clear only to a loopback address") {
  for (const auto* url :
       {"https://gke.test", "http://localhost:1", "http://127.0.0.2:1", "http://[::1]:1"}) {
    CAPTURE(url);
    CHECK(is_safe_for_tokens(url));
  }
  for (const auto* url : {"http://gke.test", "http://127.0.0.1.test", "http://127.0.0.1@gke.test",
                          "http://[::2]", "https://gke.test?a", "ftp://localhost", ""}) {
    CAPTURE(url);
    CHECK_FALSE(is_safe_for_tokens(url));
  }
}

std::string plugin_config_from(const std::string& extension) {
  const auto access = parse_kubeconfigs({{"/kubeconfig", R"(
current-context: a
contexts: [{name: a, context: {cluster: a, user: a}}]
users: [{name: a, user: {exec: {command: plugin, provideClusterInfo: true}}}]
clusters:
- name: a
  cluster:
    server: api.test
    extensions:
    - {name: another, extension: {ignored: true}}
    - name: client.authentication.k8s.io/exec
      extension: )" + extension}});
  return access.exec ? access.exec->cluster_config : "no plugin";
}

TEST_CASE("an exec plugin's cluster config keeps its types, and may not be endless") {
  CHECK(plugin_config_from(R"({a: [1, 1.5, true, null, text], b: {c: "1", d: 'true'}})") ==
        R"({"a":[1,1.5,true,null,"text"],"b":{"c":"1","d":"true"}})");
  CHECK(plugin_config_from("").empty());
  CHECK_THROWS_WITH(plugin_config_from("&loop [*loop, *loop]"),
                    Catch::Matchers::ContainsSubstring("/kubeconfig:12: an alias stands inside"));
}

TEST_CASE("a refusal is classified by its fields, whatever its message says") {
  const auto refusal = [](long status, const char* details) {
    const Json body{{"message", "forbidden"}, {"details", Json::parse(details)}};
    return ApiError({"PATCH", "/claim"}, {status, to_text(body)});
  };
  CHECK(refusal(403, R"({"name":"c"})").is_denied_by_authorizer());
  CHECK_FALSE(refusal(403, R"({"name":"c","causes":[{"message":"m"}]})").is_denied_by_authorizer());
  CHECK_FALSE(refusal(403, "null").is_denied_by_authorizer());
  const auto invalid = refusal(422, R"({"causes":[{"reason":"r","field":"f"},{"field":"g"}]})");
  CHECK(invalid.has_cause("r", "f"));
  CHECK_FALSE(invalid.has_cause("r", "g"));
}

}  // namespace
}  // namespace polydra::core
