#pragma once

namespace polydra::core {

/// Every string literal of Polydra's programs and backends, one to a line. The build collects them
/// into the library polydra_own_messages, which a caller has to link.
const char* own_messages();

}  // namespace polydra::core
