#pragma once

#include "exact.h"
#include "norm_arguments.h"
#include "packet.h"
#include "team.h"

// Batch norm, and the other norms' sums over each channel. cuDNN's batch norm folds the mean into
// the bias in float32, which turns a constant 1234.567 into about 0.01 instead of 0.

namespace retape::gpu {

/// One team a channel, and one piece of its elements for each of the grid's rows. If the channels
/// are innermost (`ByColumns`), a packet lies across them and a team takes one for each lane.
template <int DType, int ByColumns, int Job>
struct OverChannels {
  using Arguments = NormArguments;
  using Stored = Element<DType>;
  using T = Computed<DType>;
  static constexpr int lanes = packet_lanes(sizeof(Stored));
  static constexpr int own = ByColumns != 0 ? lanes : 1;  ///< how many channels a team has
  static constexpr int in_flight = Job == batch_forward ? 4 : 2;
  using Loaded = Packet<Stored, lanes>;
  using Values = Packet<T, lanes>;
  using PerChannel = Packet<T, own>;
  using Sums = Packet<ChannelSums, own>;

  struct Part {
    Int64 sample;
    Int64 offset;
    int count;
    Loaded x;
    Loaded grad;
  };

  /// A team's channels.
  struct Channels {
    PerChannel read(const void* values, T otherwise, T times = 1) const {
      if (!values) return PerChannel::filled(otherwise);
      const auto loaded = PerChannel::load(static_cast<const T*>(values) + first, count);
      return PerChannel::of([&](int c) { return loaded[c] * times; });
    }

    /// Half of each mean's rest, or zero where that would not show. `factor` is twice the inverse
    /// deviation.
    PerChannel half_rests(const PerChannel& half_mean, const PerChannel& factor) const {
      return PerChannel::of([&](int c) {
        const bool shows =
            c < count && a.mean_rest && Arguments::rest_shows(half_mean[c], factor[c]);
        return shows ? static_cast<const T*>(a.mean_rest)[first + c] / 2 : 0;
      });
    }

    Part load(Int64 step, bool exists) const {
      Part part = {};
      if constexpr (ByColumns != 0) {
        part = {step, step * a.channels + first, exists ? count : 0, {}, {}};
      } else {
        const auto [sample, packet] = divide(step, a.packets);
        part = {sample,
                (sample * a.channels + first) * a.positions.value + packet * lanes,
                exists ? lanes_in<lanes>(a.positions.value - packet * lanes) : 0,
                {},
                {}};
      }
      part.x = Loaded::load(static_cast<const Stored*>(a.input) + part.offset, part.count);
      if constexpr (Job != batch_forward) {
        part.grad = Loaded::load(static_cast<const Stored*>(a.grad) + part.offset, part.count);
      }
      return part;
    }

    /// Calls `body(part)` for each packet that this member has in this piece.
    template <class Body>
    void for_each(const Body& body) const {
      const Int64 steps = count > 0 ? a.samples * a.packets.value : 0;
      const Int64 stride = Int64{gridDim.y} * team.size;
      for (Int64 step = Int64{blockIdx.y} * team.size + team.member; step < steps;
           step += in_flight * stride) {
        Part parts[in_flight];
#pragma unroll
        for (int i = 0; i < in_flight; ++i)
          parts[i] = load(step + i * stride, step + i * stride < steps);
#pragma unroll
        for (const Part& part : parts) {
          if (part.count > 0) body(part);
        }
      }
    }

    const Arguments& a;
    const Team& team;
    Int64 first;
    int count;  ///< 0 for a team past the last channel
  };

  /// The squares of doubles have no wider type to go to. So their two sums are kept as shares of
  /// the mean and of the root mean square, and of half the elements, none of which can overflow.
  static constexpr bool keeps_roots = Job == batch_forward && same<T, double>;

  static ChannelSums add(ChannelSums a, ChannelSums b) {
    if constexpr (keeps_roots) return {a.first + b.first, exact::hypot(a.second, b.second)};
    return {a.first + b.first, a.second + b.second};
  }

  /// value - rest * by, where a rest of zero takes nothing off even if `by` is infinite.
  static T less_product(T value, T rest, T by) { return rest == 0 ? value : value - rest * by; }

  /// The value from which a channel's moments are measured.
  static double origin_of(const Arguments& a, Int64 channel) {
    return convert<T>(static_cast<const Stored*>(a.input)[channel * a.positions.value]);
  }

  /// What a member has seen of its channels, in some units.
  struct Running {
    PerChannel pivot;
    PerChannel mean;  ///< measured from the pivot
    PerChannel squares;
    T seen;
  };

  // A member keeps a running mean, as Welford did, and measures it from its own first element. So
  // neither an offset nor an outlier costs digits before the sums are doubles.
  static Running follow(const Channels& channels, const PerChannel& unit) {
    PerChannel pivot = {};
    PerChannel mean = {};
    PerChannel squares = {};
    T seen = 0;
    channels.for_each([&](const Part& part) {
      const Values x = part.x.template as<T>();
      if (seen == 0) pivot = PerChannel::of([&](int c) { return x[c] * unit[c]; });
      const Values shifted =
          Values::of([&](int lane) { return x[lane] * unit[lane % own] - pivot[lane % own]; });
      const T more = ByColumns != 0 ? 1 : static_cast<T>(part.count);
      const T share = more / (seen + more);
      const auto merge = [&](int c, T level) {
        const T change = level - mean[c];
        mean.words[c] += change * share;
        squares.words[c] += change * change * (seen * share);
      };
      if constexpr (ByColumns != 0) {
#pragma unroll
        for (int c = 0; c < own; ++c) merge(c, shifted[c]);
      } else {
        const T level = shifted.sum(part.count) / more;
        const auto square = [&](int i) { return (shifted[i] - level) * (shifted[i] - level); };
        squares.words[0] += Values::of(square).sum(part.count);
        merge(0, level);
      }
      seen += more;
    });
    return {pivot, mean, squares, seen};
  }

  /// The sums of the elements and of their squares. A member whose own squares leave the range goes
  /// over its elements again, in another unit.
  static Sums moments(const Channels& channels) {
    const Arguments& a = channels.a;
    Running own_part = follow(channels, PerChannel::filled(1));
    bool holds = true;
    const PerChannel unit = PerChannel::of([&](int c) {
      const T better = ranges::measuring_unit(own_part.pivot[c] + own_part.mean[c],
                                              own_part.squares[c] + static_cast<T>(a.eps));
      holds = holds && better == 1;
      return better;
    });
    if (!holds) own_part = follow(channels, unit);
    return Sums::of([&](int c) -> ChannelSums {
      if (c >= channels.count || own_part.seen == 0) return {};
      const double back = unit[c] == 1 ? 1 : 1 / static_cast<double>(unit[c]);
      const double origin = origin_of(a, channels.first + c);
      const double seen = own_part.seen;
      if constexpr (keeps_roots) {
        const auto count = static_cast<double>(a.samples * a.positions.value);
        const double half = back / 2;
        const double level = own_part.pivot[c] * half - origin / 2 + own_part.mean[c] * half;
        return {seen / count * level, exact::hypot(::sqrt(own_part.squares[c] / count) * half,
                                                   ::sqrt(seen / count) * level)};
      }
      const double level = own_part.pivot[c] * back - origin + own_part.mean[c] * back;
      return {seen * level, own_part.squares[c] * back * back + seen * level * level};
    });
  }

  /// The sums of the gradient, and of its product with the normalised input.
  static Sums gradient_sums(const Channels& channels) {
    const Arguments& a = channels.a;
    PerChannel half_mean = {};
    PerChannel factor = {};
    T offset = 0;
    if constexpr (Job == batch_backward) {
      half_mean = channels.read(a.mean, 0, 0.5);
      factor = channels.read(a.inverse_std, 1, 2);
    }
    const Int64 own_set = Job == parameter_sums ? channels.first / a.width : 0;
    PerChannel plain = {};
    PerChannel product = {};
    channels.for_each([&](const Part& part) {
      if constexpr (Job == parameter_sums) {
        const auto standard = a.standardizer<T>(part.sample * a.set_step + own_set);
        half_mean = PerChannel::filled(standard.half_mean);
        factor = PerChannel::filled(standard.factor);
        offset = standard.offset;
      }
      const Values x = part.x.template as<T>();
      const Values g = part.grad.template as<T>();
      const Values terms = Values::of([&](int lane) {
        return g[lane] * ((x[lane] / 2 - half_mean[lane % own]) * factor[lane % own] - offset);
      });
#pragma unroll
      for (int c = 0; c < own; ++c) {
        plain.words[c] += ByColumns != 0 ? g[c] : g.sum(part.count);
        product.words[c] += ByColumns != 0 ? terms[c] : terms.sum(part.count);
      }
    });
    // A channel's own rest is taken off the sums, which spares registers in the loop.
    const PerChannel half_rest =
        Job == batch_backward ? channels.half_rests(half_mean, factor) : PerChannel{};
    return Sums::of([&](int c) {
      return ChannelSums{
          plain[c],
          less_product(product[c], half_rest[c] == 0 ? 0 : half_rest[c] * factor[c], plain[c])};
    });
  }

  /// Writes the statistics or the parameters' gradients, from a whole channel's sums.
  static void finish(const Arguments& a, Int64 channel, ChannelSums sums) {
    const auto put = [&](void* values, double value) {
      if (values) static_cast<T*>(values)[channel] = static_cast<T>(value);
    };
    const auto count = static_cast<double>(a.samples * a.positions.value);
    const auto put_mean = [&](double half_level) {
      const double half_origin = origin_of(a, channel) / 2;
      const auto half_mean = static_cast<T>(half_origin + half_level);
      put(a.mean, 2.0 * half_mean);
      put(a.mean_rest, 2 * ((half_origin - half_mean) + half_level));
    };
    if constexpr (keeps_roots) {
      const double ratio = sums.second == 0 ? 0 : ::fmin(::fabs(sums.first) / sums.second, 1.0);
      const double deviation = 2 * ::sqrt((1 - ratio) * (1 + ratio)) * sums.second;
      put_mean(sums.first);
      put(a.inverse_std, 1 / exact::hypot(deviation, a.root_eps));
      put(a.variance, deviation * (count / (count - 1)) * deviation);
    } else if constexpr (Job == batch_forward) {
      const double level = sums.first / count;
      const double difference = sums.second - sums.first * level;
      const double squares = difference < 0 ? 0 : difference;
      put_mean(level / 2);
      put(a.inverse_std, 1 / ::sqrt(squares / count + a.eps));
      put(a.variance, squares / (count - 1));
    } else {
      put(a.bias_grad, sums.first);
      put(a.weight_grad, sums.second);
    }
  }

  static Sums merged_partials(const Channels& channels) {
    const Arguments& a = channels.a;
    return Sums::of([&](int c) {
      ChannelSums sums = {};
      for (Int64 piece = channels.team.member; c < channels.count && piece < a.pieces;
           piece += channels.team.size) {
        sums = add(sums, a.partials[(channels.first + c) * a.pieces + piece]);
      }
      return sums;
    });
  }

  static void take_sums(const Channels& channels) {
    const Arguments& a = channels.a;
    const Team& team = channels.team;
    Sums sums = {};
    if (a.phases.sums == ChannelPhases::partials) {
      sums = merged_partials(channels);
    } else if constexpr (Job == batch_forward) {
      sums = moments(channels);
    } else {
      sums = gradient_sums(channels);
    }
#pragma unroll
    for (int c = 0; c < own; ++c) {
      const ChannelSums total =
          team.fold(sums[c], team.size, [](auto x, auto y) { return add(x, y); });
      if (c >= channels.count || team.member != 0) continue;
      if (a.phases.finishes) {
        finish(a, channels.first + c, total);
      } else {
        a.partials[(channels.first + c) * a.pieces + blockIdx.y] = total;
      }
    }
  }

  /// Writes the output or the input's gradient.
  static void apply(const Channels& channels) {
    const Arguments& a = channels.a;
    // The difference of two halves cannot overflow.
    const PerChannel half_mean = channels.read(a.mean, 0, 0.5);
    const PerChannel inverse_std = channels.read(a.inverse_std, 1);
    const PerChannel half_rest =
        channels.half_rests(half_mean, PerChannel::of([&](int c) { return 2 * inverse_std[c]; }));
    const PerChannel weight = channels.read(a.weight, 1);
    const PerChannel bias = channels.read(Job == batch_forward ? a.bias : a.bias_grad, 0);
    const PerChannel weight_grad = channels.read(Job == batch_forward ? nullptr : a.weight_grad, 0);
    const auto count = static_cast<T>(a.samples * a.positions.value);
    const auto factor = PerChannel::of([&](int c) { return inverse_std[c] * weight[c]; });
    // Both jobs have a line in the halved deviation: the output, or what the gradient loses.
    const auto slope = PerChannel::of([&](int c) {
      return 2 * (Job == batch_forward ? factor[c] : weight_grad[c] / count * inverse_std[c]);
    });
    const auto level = PerChannel::of([&](int c) {
      return less_product(Job == batch_forward ? bias[c] : bias[c] / count, half_rest[c], slope[c]);
    });
    channels.for_each([&](const Part& part) {
      const auto result = [&](int lane) {
        const int c = lane % own;
        const T line = (convert<T>(part.x[lane]) / 2 - half_mean[c]) * slope[c] + level[c];
        if (Job == batch_forward) return convert<Stored>(line);
        const T g = convert<T>(part.grad[lane]);
        return convert<Stored>((a.given ? g : g - line) * factor[c]);
      };
      Loaded::of(result).store(static_cast<Stored*>(a.result) + part.offset, part.count);
    });
  }

  static void run(const Arguments& a) {
    const Team team(ByColumns != 0);
    team.for_each_item((a.channels + own - 1) / own, [&](Int64 item, bool /*exists*/) {
      const Channels channels{a, team, item * own, lanes_in<own>(a.channels - item * own)};
      if (a.phases.sums != ChannelPhases::nothing) take_sums(channels);
      if constexpr (Job != parameter_sums) {
        if (!a.phases.applies) return;
        __syncthreads();  // for what the team's first member has just written
        apply(channels);
      }
    });
  }
};

}  // namespace retape::gpu
