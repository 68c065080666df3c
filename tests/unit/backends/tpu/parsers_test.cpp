// The files and answers that the TPU backend reads.
#include <algorithm>
#include <polydra/common/pci.hpp>

#include "tpu/rules/checkpoint.hpp"
#include "tpu/rules/facts.hpp"
#include "tpu/rules/json.hpp"
#include "tpu/rules/metadata.hpp"
#include "tpu/rules/persisted_state.hpp"
#include "tpu/rules/vbar.hpp"
#include "unit/backends/tpu/fixtures.hpp"
#include "unit/catch.hpp"

namespace polydra::tpu::testing {
namespace {

using namespace std::string_literals;

TEST_CASE("tpu: tpu-env is read however it was saved") {
  const KeyValues expected{{"TOPOLOGY", "2x4"}};
  for (const auto& text : {"TOPOLOGY: '2x4'\n"s, "TOPOLOGY: \"2x4\"\r\n"s, "TOPOLOGY:2x4"s,
                           "\xEF\xBB\xBFTOPOLOGY: '2x4'"s, "\n\n  TOPOLOGY :\t' 2x4 '  \n\n"s,
                           "# TOPOLOGY: 1x1\rTOPOLOGY: 2x4 # it's two hosts"s,
                           "TOPOLOGY: '2x4' # 'was' 4x4"s, "---\nTOPOLOGY: 1x1\nTOPOLOGY: '2x4"s,
                           "\xFF\xFET\0O\0P\0O\0L\0O\0G\0Y\0:\0 \0"s + "2\0x\0"s + "4\0"s}) {
    INFO(text);
    CHECK(parse_tpu_env(text) == expected);
  }
  CHECK(parse_tpu_env("URL: 'http://a:1/#b'").at("URL") == "http://a:1/#b");
  CHECK(parse_tpu_env("TOPOLOGY: # none").at("TOPOLOGY").empty());
}

TEST_CASE("tpu: Cloud TPU types map to accelerator names") {
  const KeyValues names{{"v2-8", "tpu-v2-device"},          {"v3-32", "tpu-v3-device"},
                        {"V4-8", "tpu-v4-podslice"},        {"v5litepod-4", "tpu-v5-lite-podslice"},
                        {"v5lite-4", "tpu-v5-lite-device"}, {"v5p-8", "tpu-v5p-slice"},
                        {"V6E", "tpu-v6e-slice"},           {"tpu7x-8", "tpu7x"},
                        {"tpu-v3-slice", "tpu-v3-slice"}};
  for (const auto& entry : names) {
    CHECK(facts_from_tpu_env({{"TYPE", entry.first}}).accelerator == entry.second);
  }
  CHECK(facts_from_tpu_env({{"ACCELERATOR_TYPE", "v5p-8"}, {"TYPE", "v4"}}).accelerator ==
        "tpu-v5p-slice");
  CHECK(facts_from_tpu_env({{"CHIPS_PER_HOST_BOUNDS", "2, 4, 1"}}).chip_count == "8");
  CHECK(facts_from_tpu_env({{"ZONE", "a"}}) == Facts{});
}

TEST_CASE("tpu: each label falls back to GKE's") {
  const auto facts = facts_from_labels(
      parse_kube_labels("junk,tpu.google.com/topology=,cloud.google.com/gke-tpu-topology=4x4,a=b=c,"
                        "cloud.google.com/gke-accelerator-count=8,tpu.google.com/chip-count=4\n"));
  CHECK(facts == Facts{.chip_count = "4", .topology = "4x4"});
}

TEST_CASE("tpu: worker endpoints give every address or none") {
  CHECK(parse_worker_endpoints("a:b:10.0.0.1, c:d:10.0.0.2\n") == "10.0.0.1,10.0.0.2");
  CHECK(parse_worker_endpoints("t1v-n-w-0,t1v-n-w-1") == "t1v-n-w-0,t1v-n-w-1");
  CHECK(parse_worker_endpoints("a:10.0.0.1").empty());
  CHECK(parse_worker_endpoints("a:b:10.0.0.1,c:d:").empty());
  CHECK(parse_worker_endpoints("a:b:<html>").empty());
  CHECK(parse_worker_endpoints("").empty());
}

TEST_CASE("tpu: there is a metadata server only on Google Cloud, or where one is named") {
  CHECK_FALSE(metadata_host("", "Standard PC QEMU"));
  CHECK(metadata_host("", "Google Compute Engine"));
  CHECK(metadata_host("127.0.0.1:8080", "Google").value() == "127.0.0.1:8080");
}

TEST_CASE("tpu: a 404 is an answer, and silence is not") {
  const auto sources = metadata_sources({{"instance/attributes/kube-labels", ""}});
  CHECK(sources.at(0).facts.value() == Facts{});
  CHECK_FALSE(sources.at(1).facts);
}

TEST_CASE("tpu: notices of preemption and of a maintenance event") {
  CHECK_FALSE(
      find_notice({{"instance/preempted", "FALSE"}, {"instance/maintenance-event", "NONE"}}, 0));
  CHECK_THAT(find_notice({{"instance/preempted", "TRUE\n"}}, 0).value(), mentions("preempting"));
  CHECK(find_notice({{"instance/maintenance-event", "TERMINATE_ON_HOST_MAINTENANCE"}}, 0));
}

TEST_CASE("tpu: upcoming maintenance counts only once its window is near") {
  constexpr std::int64_t new_year_2030 = 1'893'456'000;
  const auto notice_for = [&](const std::string& body) {
    return find_notice({{upcoming_maintenance, body}}, new_year_2030);
  };
  const auto scheduled = [&](const std::string& status, const std::string& start) {
    return notice_for(R"({"maintenance_status":")" + status + R"(","window_start_time":")" + start +
                      R"("})");
  };
  CHECK_THAT(scheduled("PENDING", "2030-01-01T00:00:00Z").value(), mentions("2030-01-01"));
  CHECK(scheduled("PENDING", "2030-01-01T00:59:59.5+01:00"));
  CHECK(scheduled("ONGOING", ""));
  for (const char* start : {"2030-01-01T00:00:01Z", "2029-12-31T23:30:00-01:00", "soon", ""})
    CHECK_FALSE(scheduled("PENDING", start));
  for (const char* body : {"", "NONE", "[1]", R"({"maintenance_status":7})", R"({"error":"no"})"})
    CHECK_FALSE(notice_for(body));
}

TEST_CASE("tpu: a URL of the vbar control agent is an IP address and a port") {
  CHECK(vbar_url_at("10.0.0.7") == "10.0.0.7:8353");
  CHECK(vbar_url_at("fd00::7") == "[fd00::7]:8353");
  CHECK(parse_endpoint("[fd00::7]:8353").value().address == "fd00::7");
  CHECK(parse_endpoint("10.0.0.7:1").value().port == "1");
  for (const char* url : {"", "10.0.0.7", "10.0.0.7:", "10.0.0.7:0", "10.0.0.7:65536", "[]:1",
                          "[:1", "fd00::7:8353", "host:8353", "unix:///run/vbar.sock"}) {
    INFO(url);
    CHECK_FALSE(parse_endpoint(url));
  }
}

TEST_CASE("tpu: the host's interface is that of its first default route") {
  const std::string others =
      "Iface\tDestination\tGateway \tFlags\tRefCnt\tUse\tMetric\tMask\t\tMTU\tWindow\tIRTT\n"
      "tun0\t00000000\t0100080A\t0003\t0\t0\t0\t00000080\t0\t0\t0\n"
      "*\t00000000\t00000000\t0201\t0\t0\t0\t00000000\t0\t0\t0\n";
  CHECK(default_interface(others).empty());
  CHECK(default_interface(
            others + "ens8\t00000000\t0100800A\t0003\t0\t0\t100\t00000000\t0\t0\t0\n" +
            "ens9\t00000000\t0100810A\t0003\t0\t0\t200\t00000000\t0\t0\t0\n") == "ens8");
}

TEST_CASE("tpu: an AER file gives its total") {
  CHECK(common::parse_aer_total("Undefined 0\nDLP 2\nTOTAL_ERR_FATAL 3\n").value() == 3);
  CHECK_FALSE(common::parse_aer_total("DLP 2\n"));
  CHECK_FALSE(common::parse_aer_total("TOTAL_ERR_FATAL -1"));
}

std::string checkpoint_of(const std::string& rest) {
  const auto checksum = checkpoint_checksum(R"({"checksum":0,)" + rest);
  return R"({"checksum":)" + std::to_string(checksum) + "," + rest;
}

// The checksum was worked out apart from checkpoint_checksum.
constexpr const char* one_claim =
    R"({"checksum":142205210,"v1":{"preparedClaims":{"u":[{"Requests":["r"],"PoolName":"n",)"
    R"("DeviceName":"0","CDIDeviceIDs":["k8s.tpu.google.com/tpu=common",)"
    R"("k8s.tpu.google.com/tpu=u-0"]}]}}})";

TEST_CASE("tpu: the checkpoint of Google's driver names claims, devices and spec files") {
  const auto device = parse_checkpoint(one_claim).at("u").at(0);
  CHECK(device.name == "0");
  CHECK(device.request == "r");
  CHECK(device.cdi_ids.at(0).shared);
  CHECK(device.cdi_ids.at(0).spec_file == "k8s.tpu.google.com-tpu_common.yaml");
  CHECK_FALSE(device.cdi_ids.at(1).shared);
  CHECK(device.cdi_ids.at(1).spec_file == "k8s.tpu.google.com-tpu_u.yaml");
  CHECK(parse_checkpoint(checkpoint_of(R"("v1":{}})") + "\n").empty());
}

TEST_CASE("tpu: a corrupt checkpoint is refused with the reason") {
  std::string altered = one_claim;
  std::ranges::replace(altered, 'r', 's');
  CHECK_THROWS_WITH(parse_checkpoint(altered), mentions("checksum"));
  CHECK_THROWS_WITH(parse_checkpoint(std::string(one_claim, 50)), mentions("not JSON"));
  CHECK_THROWS_WITH(parse_checkpoint(""), mentions("not JSON"));
  CHECK_THROWS_WITH(parse_checkpoint(checkpoint_of(R"("v2":{}})")), mentions("version 1"));
  CHECK_THROWS_WITH(parse_checkpoint(checkpoint_of(R"("v1":{"preparedClaims":{"u":[{}]}}})")),
                    mentions("DeviceName"));
  CHECK_THROWS_WITH(parse_checkpoint(checkpoint_of(R"("v1":{"preparedClaims":{"../u":[]}}})")),
                    mentions("UID"));
}

std::string nested(int depth) { return std::string(depth, '[') + std::string(depth, ']'); }

TEST_CASE("tpu: JSON is limited in depth, and brackets in strings do not count") {
  CHECK_NOTHROW(parse_json("[" + nested(63) + "," + nested(63) + "]"));
  CHECK_NOTHROW(parse_json(R"(["\")" + nested(100) + R"("])"));
  CHECK_THROWS_WITH(parse_json(nested(65)), mentions("limit of 64 levels"));
  CHECK_THROWS_WITH(parse_json(R"(["\\",)" + nested(64) + "]"), mentions("limit of 64 levels"));
}

TEST_CASE("tpu: each reader of JSON has the depth limit") {
  const auto member = R"("new":)" + nested(100'000) + "}";
  CHECK_THROWS_WITH(parse_checkpoint(checkpoint_of(R"("v1":{},)" + member)), mentions("deeper"));
  CHECK_THROWS_WITH(parse_state(R"({"chips":[],"answers":{},)" + member), mentions("deeper"));
  CHECK_FALSE(
      find_notice({{upcoming_maintenance, R"({"maintenance_status":"ONGOING",)" + member}}, 0));
}

}  // namespace
}  // namespace polydra::tpu::testing
