#include "core/status/statistics.hpp"

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include "core/kube/metrics_port.hpp"

namespace polydra::core {
namespace {

class CallFamilies {
 public:
  CallFamilies(prometheus::Registry& registry, const std::string& call)
      : durations_(prometheus::BuildHistogram()
                       .Name("polydra_" + call + "_duration_seconds")
                       .Help("How long the kubelet waited for each claim's " + call + ".")
                       .Register(registry)),
        errors_(prometheus::BuildCounter()
                    .Name("polydra_" + call + "_errors_total")
                    .Help("Claims whose " + call + " was answered with an error.")
                    .Register(registry)) {}

  prometheus::Histogram& duration(const std::string& backend) {
    static const prometheus::Histogram::BucketBoundaries buckets{
        0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30};
    return durations_.Add({{"backend", backend}}, buckets);
  }
  prometheus::Counter& errors(const std::string& backend) {
    return errors_.Add({{"backend", backend}});
  }

 private:
  prometheus::Family<prometheus::Histogram>& durations_;
  prometheus::Family<prometheus::Counter>& errors_;
};

}  // namespace

struct Statistics::Families {
  prometheus::Registry registry;
  CallFamilies prepare{registry, "prepare"};
  CallFamilies unprepare{registry, "unprepare"};
  prometheus::Family<prometheus::Counter>& requests =
      prometheus::BuildCounter()
          .Name("polydra_api_requests_total")
          .Help("Requests to the API server; a watch counts when it ends.")
          .Register(registry);
};

Statistics::Statistics() : families_(std::make_unique<Families>()) {}
Statistics::~Statistics() = default;

void Statistics::add_backend(const std::string& backend) {
  for (auto* call : {&families_->prepare, &families_->unprepare}) {
    call->duration(backend);
    call->errors(backend);
  }
}

void Statistics::count_call(const std::string& backend, bool prepare, Duration duration,
                            bool failed) {
  auto& call = prepare ? families_->prepare : families_->unprepare;
  call.duration(backend).Observe(std::chrono::duration<double>(duration).count());
  if (failed) call.errors(backend).Increment();
}

void Statistics::count_request(const std::string& method, const std::string& path, long status) {
  families_->requests.Add(request_labels(method, path, status)).Increment();
}

std::vector<prometheus::MetricFamily> Statistics::collect() const {
  return families_->registry.Collect();
}

}  // namespace polydra::core
