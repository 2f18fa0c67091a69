#include <graft/extensions.hpp>

graft::extensions graft_extensions() { return {}; }
