#pragma once

#include <cstdint>

namespace shardwise::stream {

/// Tells the `Progress` of this process, if it has one, how far a pass has come.
class PassProgress {
 public:
  /// `bytes` is what all ranks read in it. `name` is a literal.
  PassProgress(const char* name, std::int64_t rounds, double bytes)
      : name_(name), rounds_(rounds), bytes_(bytes) {}

  void update(std::int64_t round) const;

 private:
  const char* name_;
  std::int64_t rounds_;
  double bytes_;
};

}  // namespace shardwise::stream
