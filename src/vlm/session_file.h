#pragma once

#include "base/sealed_stream.h"
#include "polyrope/vlm/session.h"

namespace polyrope::vlm {

/// The body of a session's file, which a chat's file begins with too.
void write_session(SealedWriter& out, const Session& session);
/// Into a new session.
void read_session(SealedReader& in, Session& session);

}  // namespace polyrope::vlm
