#include "comm/gpu/notice.hpp"

#include <mutex>
#include <set>

#include "comm/group.hpp"
#include "comm/report.hpp"

namespace shardwise::comm {

void say_once(const Group& group, const std::string& line) {
  if (group.rank() != 0) return;
  static std::mutex mutex;
  static std::set<std::string> said;
  const std::lock_guard lock(mutex);
  if (said.insert(line).second) report(line);
}

}  // namespace shardwise::comm
