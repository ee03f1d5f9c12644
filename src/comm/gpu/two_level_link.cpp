#include "comm/gpu/two_level_link.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/dtype.hpp"

namespace shardwise::comm {
namespace {

class TwoLevelLink final : public Link {
 public:
  TwoLevelLink(Group& group, backend::Backend& device, std::unique_ptr<Link> within,
               LinkMaker between)
      : Link(group, device, all_ranks(group)),
        nodes_(group.node_count()),
        within_(std::move(within)) {
    for (int rank = 0; rank < group.size(); ++rank) {
      std::vector<int>& node = nodes_[group.node_of(rank)];
      if (rank == group.rank()) lane_ = static_cast<int>(node.size());
      node.push_back(rank);
    }
    std::vector<int> lane_ranks;
    lanes_ = group.size();
    for (const std::vector<int>& node : nodes_) {
      lanes_ = std::min(lanes_, static_cast<int>(node.size()));
      if (lane_ < static_cast<int>(node.size())) lane_ranks.push_back(node[lane_]);
    }
    std::sort(lane_ranks.begin(), lane_ranks.end());
    between_ = between(group, device, std::move(lane_ranks));
  }

  void exchange(std::span<const DeviceSend> sends,
                std::span<const DeviceReceive> receives) override {
    for (const bool near : {true, false}) {
      std::vector<DeviceSend> some_sends;
      for (const DeviceSend& send : sends) {
        if (is_near(send.to) == near) some_sends.push_back(send);
      }
      std::vector<DeviceReceive> some_receives;
      for (const DeviceReceive& receive : receives) {
        if (is_near(receive.from) == near) some_receives.push_back(receive);
      }
      (near ? within_ : between_)->exchange(some_sends, some_receives);
    }
  }

  void broadcast(void* data, std::size_t bytes, int root) override {
    const Shares shares{static_cast<std::int64_t>(bytes), lanes_for(bytes)};
    if (is_near(root)) within_->broadcast(data, bytes, root);
    if (shares.size(lane_) > 0) {
      between_->broadcast(static_cast<std::byte*>(data) + shares.begin(lane_), shares.size(lane_),
                          nodes_[group().node_of(root)][lane_]);
    }
    if (!is_near(root)) within_->gather_shares(data, shares, 1);
  }

  void all_reduce(const Reduction& reduction) override {
    const std::size_t width = core::width_of(reduction.dtype);
    const Shares shares{reduction.count, lanes_for(reduction.count * width)};
    within_->reduce_shares(reduction, shares.parts);
    if (shares.size(lane_) > 0) {
      void* const share = static_cast<std::byte*>(reduction.out) + shares.begin(lane_) * width;
      between_->all_reduce({share, share, shares.size(lane_), reduction.dtype, reduction.op});
    }
    within_->gather_shares(reduction.out, shares, width);
  }

 private:
  bool is_near(int rank) const { return group().node_of(rank) == group().node_of(group().rank()); }
  int lanes_for(std::size_t bytes) const { return bytes <= small_transfer_bytes() ? 1 : lanes_; }

  std::vector<std::vector<int>> nodes_;
  int lane_ = 0;
  int lanes_ = 0;  // Those that reach every node: as many as the smallest node has ranks.
  std::unique_ptr<Link> within_;
  std::unique_ptr<Link> between_;
};

}  // namespace

std::vector<int> all_ranks(const Group& group) {
  std::vector<int> ranks(group.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

std::vector<int> ranks_on_my_node(const Group& group) {
  std::vector<int> ranks;
  for (int rank = 0; rank < group.size(); ++rank) {
    if (group.node_of(rank) == group.node_of(group.rank())) ranks.push_back(rank);
  }
  return ranks;
}

std::unique_ptr<Link> make_two_level_link(Group& group, backend::Backend& device,
                                          std::unique_ptr<Link> within, LinkMaker between) {
  return std::make_unique<TwoLevelLink>(group, device, std::move(within), between);
}

}  // namespace shardwise::comm
