#pragma once

#include "controller/kubectl/session.hpp"

namespace polydra::controller::kubectl::why {

/// `kubectl polydra why`. The subject is NAME or KIND/NAME. Returns the exit status.
int show_why(Session& session, const std::string& subject, bool json);

}  // namespace polydra::controller::kubectl::why
