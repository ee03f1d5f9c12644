// Finds the elements on either side of quantiles.
#pragma once

#include <vector>

#include "ops/order/cuts.hpp"

namespace shardwise::ops {

struct Wanted {
  order::QuantileRule rule;
  std::vector<double> q;
};

struct Picks {
  graph::NodePtr elements;  ///< A row for below each quantile, then one for above each.
  graph::NodePtr weights;   ///< A row for each quantile: how far it lies from below to above.
};

/// Uninitialised, for so many rows with the dtype and the device of `like`.
Picks room_for_picks(const graph::Node& like, std::int64_t rows, const Wanted& wanted);

/// The rows are not empty. Each gives a column.
Picks pick_from_whole_rows(const graph::NodePtr& rows, const Wanted& wanted);
/// Collective. The same for rows that are cut by `columns`. Every rank gets all the picks.
Picks pick_from_cut_rows(const Line& line, graph::NodePtr rows, const Partition& columns,
                         const Wanted& wanted);

}  // namespace shardwise::ops
