// Checks that the library loads, describes itself and opens.
#include <fcntl.h>
#include <link.h>

#include <cstring>

#include "core/backend/supervisor/backend_files.hpp"
#include "core/base/names.hpp"
#include "core/base/text.hpp"
#include "core/cli/conformance/checks.hpp"

namespace polydra::core::conformance {
namespace {

struct Symbol {
  std::string name;
  /// The C++ compiler emits weak symbols for the templates and inline functions of headers.
  bool weak = false;
};

/// Throws Skipped if the file has no section table, which the dynamic linker does not need.
std::vector<Symbol> exported_symbols(const fs::path& library) {
  const std::set<std::string> added_by_linkers{"_init",         "_fini",       "_edata",
                                               "_end",          "__end__",     "__bss_start",
                                               "__bss_start__", "__bss_end__", "_bss_end__"};
  const Fd file(::open(library.c_str(), O_RDONLY | O_CLOEXEC));
  std::vector<ElfW(Shdr)> sections;
  for (const auto& header : read_items<ElfW(Ehdr)>(file, 0, sizeof(ElfW(Ehdr))))
    sections = read_items<ElfW(Shdr)>(file, header.e_shoff, header.e_shnum * sizeof(ElfW(Shdr)));
  const auto table = std::ranges::find(sections, ElfW(Word){SHT_DYNSYM}, &ElfW(Shdr)::sh_type);
  if (table == sections.end() || table->sh_link >= sections.size())
    throw Skipped("the file has no section table");
  const auto& strings = sections[table->sh_link];
  const auto names = read_items<char>(file, strings.sh_offset, strings.sh_size);

  std::vector<Symbol> symbols;
  for (const auto& symbol : read_items<ElfW(Sym)>(file, table->sh_offset, table->sh_size)) {
    const auto binding = ELF64_ST_BIND(symbol.st_info);
    // An absolute symbol only names a symbol version.
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS || binding == STB_LOCAL ||
        symbol.st_name >= names.size()) {
      continue;
    }
    const char* start = &names[symbol.st_name];
    std::string name(start, ::strnlen(start, names.size() - symbol.st_name));
    if (!added_by_linkers.contains(name))
      symbols.push_back({std::move(name), binding != STB_GLOBAL});
  }
  return symbols;
}

// The host loads the library, checks its table and calls describe in one request, but each of the
// three steps has a check of its own.
void rethrow_describe_failure(const Session& session, Fault fault) {
  const auto& failure = session.describe_failure;
  if (failure && failure->fault() == fault) throw Error("{}", failure->what());
}

std::string check_file(Session& session, Violations& /*found*/) {
  require_trustworthy(session.file);
  if (session.file.extension() != ".so") throw Error("the file's name does not end in .so");
  return "the agent would load the file as the backend " + session.file.stem().string();
}

std::string check_loads(Session& session, Violations& /*found*/) {
  auto& backend = session.spawn();
  session.describe_failure = failure_of(backend, [&] { session.description = backend.describe(); });
  rethrow_describe_failure(session, Fault::not_loadable);
  return "the library loads in a host process, with every symbol resolved";
}

std::string check_exports(Session& session, Violations& found) {
  std::vector<std::string> weak;
  for (const auto& symbol : exported_symbols(session.file)) {
    if (symbol.weak) {
      weak.push_back(symbol.name);
    } else if (symbol.name != "dra_backend_entry") {
      found.error("the library also exports {}", quote(symbol.name));
    }
  }
  if (!weak.empty()) {
    found.warn("the library also exports {} from headers, such as {}",
               counted(weak.size(), "weak symbol"), quote(weak[0]));
  }
  return "only dra_backend_entry";
}

std::string check_abi(Session& session, Violations& /*found*/) {
  rethrow_describe_failure(session, Fault::bad_table);
  const auto& calls = session.description.calls;
  return "the table has the required calls" +
         (calls.empty() ? "" : ", and " + join({calls.begin(), calls.end()}));
}

// Older runtimes are stricter than CDI's syntax: they refuse a leading digit, and a dot in a class.
bool is_cdi_kind(const std::string& kind) {
  const auto name = kind.substr(kind.find('/') + 1);
  return is_cdi_id(kind + "=a") && kind.find('=') == std::string::npos && !is_digit(kind[0]) &&
         !is_digit(name[0]) && name.find('.') == std::string::npos;
}

std::string check_description(Session& session, Violations& found) {
  if (session.describe_failure) throw Error("{}", session.describe_failure->what());
  const auto& description = session.description;
  session.settings = settings_for(session.config, session.file.stem(), description);
  if (description.cdi_kind.empty()) {
    found.warn("cdi_kind is not set, so standalone mode uses {}/device", description.driver_name);
  } else if (!is_cdi_kind(description.cdi_kind)) {
    found.error("the cdi_kind {} is not like example.com/npu", quote(description.cdi_kind));
  }
  if (description.resource_name.empty()) {
    found.warn("resource_name is not set, so device-plugin mode uses {}",
               usual_resource(description, description.driver_name));
  } else if (!is_vendor_key(description.resource_name)) {
    found.error("the resource_name {} is not like example.com/npu, in a domain of your own",
                quote(description.resource_name));
  }
  if (description.version.empty()) found.warn("version is not set, so logs and metrics show none");
  for (const auto& setting : description.settings) {
    if (!is_snake_case(setting.name))
      found.error("the setting {} is not lower_snake_case", quote(setting.name));
  }
  for (const auto* options : {&description.settings, &description.parameters}) {
    for (const auto& option : *options) {
      if (option.help.empty()) found.warn("the option {} has no help", quote(option.name));
    }
  }
  return fmt::format("{}, with {} and {}", description.driver_name,
                     counted(description.settings.size(), "setting"),
                     counted(description.parameters.size(), "parameter"));
}

std::string check_open(Session& session, Violations& /*found*/) {
  session.open(session.backend(), session.config.host_root);
  return "read-only, with host_root " + session.config.host_root.string();
}

}  // namespace

std::vector<Check> library_checks() {
  return {
      {"file", check_file,
       "A backend is a regular file NAME.so. No other user can change it, its libraries or any "
       "directory on their paths, since the agent runs it with its own privileges.",
       "Name a file that exists, and put it in place with install -m 644.", true},
      {"loads", check_loads,
       "A backend is a shared library that exports dra_backend_entry. Every symbol that it uses "
       "is resolved when it is loaded.",
       "Build it for this machine with -shared -fPIC, and link each library that it uses; "
       "-Wl,--no-undefined shows those that are missing. In C++, include polydra/backend.h before "
       "defining the entry.",
       true},
      {"exports", check_exports,
       "dra_backend_entry is the only symbol to export. Any other can be mistaken for one of the "
       "same name in the host or in a vendor's library.",
       "Make the others static, or build with -fvisibility=hidden. For C++ and for static "
       "libraries, link with the version script { global: dra_backend_entry; local: *; }; as "
       "polydra_add_backend does."},
      {"abi", check_abi,
       "dra_backend_entry returns a table in static storage, of the host's major version. "
       "describe, enumerate and edits are required, and nothing past struct_size counts.",
       "Start the table with sizeof(dra_backend), DRA_ABI_MAJOR and DRA_ABI_MINOR, and fill in "
       "the three calls.",
       true},
      {"description", check_description,
       "describe succeeds without hardware and gives an identity. driver_name is a DNS name; "
       "cdi_kind and resource_name are like example.com/npu; settings are lower_snake_case, and "
       "a default is of its option's type.",
       "Correct the dra_identity or dra_option that is named, and set its struct_size.", true},
      {"open", check_open,
       "open succeeds with valid settings, also with DRA_HOST_READ_ONLY. Finding no hardware is "
       "not a failure.",
       "Look for hardware in enumerate, not in open. If a setting is missing, give it as the flag "
       "--NAME-SETTING, or with --config.",
       true},
  };
}

}  // namespace polydra::core::conformance
