#include "histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace retape::detail {
namespace {

constexpr int64_t most_histogram_bins = 1 << 20;

/// TensorFlow's edges, and one more on each side if a value lies beyond them.
std::vector<double> growing_edges(double least, double greatest) {
  std::vector<double> edges = {0, 1e-12};
  while (1.1 * edges.back() < 1e20) edges.push_back(1.1 * edges.back());
  std::vector<double> all;
  if (least < -edges.back()) all.push_back(least);
  for (size_t i = edges.size() - 1; i > 0; --i) all.push_back(-edges[i]);
  all.insert(all.end(), edges.begin(), edges.end());
  if (greatest > all.back()) all.push_back(greatest);
  return all;
}

std::vector<double> histogram_edges(double least, double greatest,
                                    const train::HistogramOptions& options) {
  if (const std::vector<double>& edges = options.edges; !edges.empty()) {
    const auto falls = [](double a, double b) { return std::isunordered(a, b) || a > b; };
    RETAPE_CHECK(!options.bins, ValueError, "add_histogram: give bins or edges, not both");
    RETAPE_CHECK(edges.size() > 1 && std::ranges::adjacent_find(edges, falls) == edges.end(),
                 ValueError, "add_histogram: the edges must be two or more numbers that rise");
    return edges;
  }
  if (!options.bins) return growing_edges(least, greatest);
  const int64_t bins = *options.bins;
  RETAPE_CHECK(bins > 0 && bins <= most_histogram_bins, ValueError,
               "add_histogram: bins must lie from 1 to {}, got {}", most_histogram_bins, bins);
  const double margin = least == greatest ? 0.5 : 0;
  std::vector<double> edges(bins + 1, greatest + margin);
  // Halves keep the range from overflowing.
  const double low = (least - margin) / 2;
  const double step = (edges.back() / 2 - low) / static_cast<double>(bins);
  for (int64_t i = 0; i < bins; ++i) edges[i] = 2 * (static_cast<double>(i) * step + low);
  edges[0] = least - margin;
  return edges;
}

/// The last bin includes its upper edge. Unlike std::upper_bound, this has no branch to mispredict.
size_t bin_of(double value, const std::vector<double>& edges) {
  size_t first = 0;
  for (size_t count = edges.size() - 1; count > 1; count -= count / 2) {
    first += count / 2 * static_cast<size_t>(edges[first + count / 2] <= value);
  }
  return first;
}

}  // namespace

Proto histogram_proto(std::string_view tag, const Tensor& tensor,
                      const train::HistogramOptions& options) {
  RETAPE_CHECK(!tensor.is_complex(), DTypeError, "add_histogram: expected real values, got {}",
               tensor.dtype());
  RETAPE_CHECK(options.max_bins.value_or(1) > 0, ValueError,
               "add_histogram: max_bins must be positive, got {}", *options.max_bins);
  std::vector<double> values = tensor.to_vector<double>();
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  RETAPE_CHECK(!values.empty(), ValueError, R"(add_histogram: "{}" has no finite value)", tag);
  const auto [least, greatest] = std::ranges::minmax(values);

  const std::vector<double> all_edges = histogram_edges(least, greatest, options);
  const int64_t bins = std::ssize(all_edges) - 1;
  const int64_t joined = std::max<int64_t>(1, bins / options.max_bins.value_or(bins));
  std::vector<double> edges;
  for (int64_t i = 0; i < bins; i += joined) edges.push_back(all_edges[i]);
  edges.push_back(all_edges.back());

  // TensorBoard stores the upper edge of each count, so the first is an empty one below all edges.
  std::vector<double> counts(edges.size());
  for (const double value : values) {
    if (value < edges.front() || value > edges.back()) continue;
    ++counts[1 + bin_of(value, edges)];
  }
  size_t end = counts.size();
  while (end > 0 && counts[end - 1] == 0) --end;
  RETAPE_CHECK(end > 0, ValueError, R"(add_histogram: "{}" has no value within the edges)", tag);
  size_t first = 0;
  while (counts[first + 1] == 0) ++first;

  return Proto()
      .float64(/*min*/ 1, least)
      .float64(/*max*/ 2, greatest)
      .float64(/*num*/ 3, static_cast<double>(values.size()))
      .float64(/*sum*/ 4, std::accumulate(values.begin(), values.end(), 0.0))
      .float64(/*sum_squares*/ 5,
               std::inner_product(values.begin(), values.end(), values.begin(), 0.0))
      .packed(/*bucket_limit*/ 6, std::span(edges).subspan(first, end - first))
      .packed(/*bucket*/ 7, std::span(counts).subspan(first, end - first));
}

}  // namespace retape::detail
