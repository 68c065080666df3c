#include "controller/kubectl/commands.hpp"
#include "controller/kubectl/diagnosis/diagnosis.hpp"

namespace polydra::controller::kubectl {
namespace {

constexpr const char* doctor_footer =
    R"(Runs 'polydra doctor' in each agent's pod, through kubectl exec, and groups equal findings.
NODE in a finding stands for each node's name. For a node whose agent cannot be reached,
such as one that runs as a systemd service, it shows what the API knows and says so.

Examples:
  kubectl polydra doctor
  kubectl polydra doctor --node node-17
  kubectl polydra doctor -o json | jq '.findings[] | select(.status == "failed") | .nodes'

Exit status: 1 if a check failed; warnings and skipped checks leave it 0.)";

constexpr const char* bundle_footer =
    R"(A gzipped tar with the versions, the Node, its slices and Events, and from the agent its
doctor's findings, devices, claims, settings, logs and PCI attributes. Secrets are left out,
and tenants' names become pseudonyms. Its README has the details, and says what is missing.

Examples:
  kubectl polydra bundle node-17 -f report.tgz
  kubectl polydra bundle node-17 > report.tgz

Exit status: 0 if the archive was written, even if it lacks a part; otherwise 1.)";

struct DiagnosisArguments {
  std::string node;
  std::string file;
  bool json = false;
};

}  // namespace

void add_diagnosis_commands(Commands& commands) {
  const auto given = std::make_shared<DiagnosisArguments>();
  auto& doctor =
      commands.add("doctor", "Diagnose all nodes, and suggest fixes", [given](Session& session) {
        return diagnosis::diagnose_nodes(session, given->node, given->json);
      });
  doctor.footer(doctor_footer);
  doctor.add_option("--node", given->node, "Diagnose only this node")->type_name("NODE");
  add_output_flag(doctor, given->json);

  auto& bundle = commands.add("bundle", "Write an archive for a bug report, without tenants' names",
                              [given](Session& session) {
                                return diagnosis::write_bundle(session, given->node, given->file);
                              });
  bundle.footer(bundle_footer);
  bundle.add_option("NODE", given->node, "The node's name")->required();
  bundle.add_option("-f,--file", given->file, "Where to write it; by default standard output")
      ->type_name("FILE");
}

}  // namespace polydra::controller::kubectl
