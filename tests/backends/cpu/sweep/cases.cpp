#include "cases.h"

#include <algorithm>
#include <array>
#include <bit>
#include <random>
#include <type_traits>
#include <utility>

namespace retape::testing {
namespace {

struct Axis {
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
  int64_t input = 1;

  int64_t gap() const { return dilation * (window - 1); }
  int64_t least_input() const { return std::max<int64_t>(gap() + 1 - 2 * padding, 1); }
};

/// Draws from the engine's bits alone, since the standard's distributions differ between libraries.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % (high - low + 1));
  }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  template <class T = int64_t>
  T any_of(std::initializer_list<std::type_identity_t<T>> values) {
    return values.begin()[between(0, std::ssize(values) - 1)];
  }
  /// Each order of magnitude is as likely as any other.
  int64_t up_to(int64_t high) {
    while (high > 1 && !one_in(std::bit_width<uint64_t>(high))) high /= 2;
    return between(high / 2 + 1, high);
  }

 private:
  std::mt19937_64 engine_;
};

/// Mostly as in real nets, but any of its numbers may be vast.
Axis any_axis(Dice& dice, int64_t rank) {
  const auto usually = [&](std::initializer_list<int64_t> values) {
    return dice.one_in(8) ? dice.up_to(1 << 14) : dice.any_of(values);
  };
  Axis axis{.window = usually({1, 1, 2, 3, 3, 3, 4, 5, 7}),
            .stride = usually({1, 1, 1, 1, 2, 2, 2, 3, 4}),
            .dilation = usually({1, 1, 1, 1, 1, 1, 2, 3, 8, 16})};
  const int64_t gap = axis.gap();
  axis.padding = dice.any_of({0, gap / 2, gap / 2, (gap + 1) / 2, gap, dice.between(0, gap),
                              dice.between(0, gap / 2), dice.between(0, gap + 20)});
  const int64_t steps = dice.any_of({3, 16, 40, rank == 1 ? 4000 : 240});
  axis.input = axis.least_input() + dice.between(0, steps * axis.stride);
  return axis;
}

/// Few windows, most of them in a padding. That is where oneDNN's known faults lie.
Axis short_axis(Dice& dice) {
  Axis axis{.window = dice.between(2, dice.any_of({4, 8, 8, 40})),
            .stride = dice.any_of({1, 1, 2, 2, 2, 3, 4}),
            .dilation = dice.any_of({1, 1, 1, 1, 1, 2, 3, 8, 16})};
  axis.padding = dice.any_of({axis.gap() / 2, dice.between(0, axis.gap() + 1)});
  axis.input = dice.between(axis.least_input(), axis.gap() + 1 + 3 * axis.stride);
  return axis;
}

/// oneDNN does not turn from its fastest code on account of such an axis.
Axis plain_axis(Dice& dice) {
  const int64_t padding = dice.between(0, 1);
  return {.window = 2 * padding + 1, .padding = padding, .input = dice.between(1, 10)};
}

std::vector<Axis> random_axes(Dice& dice, int64_t rank, bool has_short_axis) {
  std::vector<Axis> axes;
  for (int64_t dim = 0; dim < rank; ++dim) {
    axes.push_back(has_short_axis ? plain_axis(dice) : any_axis(dice, rank));
  }
  if (has_short_axis) {
    const int64_t dim = dice.between(0, rank - 1);
    axes[dim] = short_axis(dice);
  } else if (dice.one_in(2)) {
    // The same window along every axis.
    for (Axis& axis : axes) {
      const int64_t more = axis.input - axis.least_input();
      axis = axes[0];
      axis.input = axis.least_input() + more;
    }
  }
  return axes;
}

int64_t random_channels(Dice& dice) {
  return dice.any_of({1, 3, 8, 16, 16, 16, 32, 32, 48, 64, dice.between(1, 16), dice.between(1, 80),
                      dice.up_to(512)});
}

Problem with_axes(Problem problem, const std::vector<Axis>& axes) {
  for (const Axis& axis : axes) {
    problem.input.push_back(axis.input);
    problem.weight.push_back(axis.window);
    problem.geometry.stride.push_back(axis.stride);
    problem.geometry.padding.push_back(axis.padding);
    problem.geometry.dilation.push_back(axis.dilation);
  }
  return problem;
}

Problem random_problem(Dice& dice, const std::vector<Axis>& axes) {
  const bool is_depthwise = dice.one_in(5);
  const int64_t groups = is_depthwise ? random_channels(dice) : dice.any_of({1, 1, 1, 1, 2, 3, 4});
  const int64_t channels = is_depthwise ? 1 : random_channels(dice);
  const int64_t filters = is_depthwise ? dice.any_of({1, 1, 1, 2}) : random_channels(dice);
  const int64_t batch = dice.any_of({1, 1, 2, 2, 3, 4, 5, 17});
  return with_axes({{batch, groups * channels}, {groups * filters, channels}, {{}, {}, {}, groups}},
                   axes);
}

double product(const Shape& shape) {
  double all = 1;
  for (const int64_t size : shape) all *= static_cast<double>(size);
  return all;
}

/// The time that a case takes, in that of a multiplication. The reference copies every window.
double cost_of(const Problem& problem) {
  const double output = product(problem.output());
  const double weight = product(problem.weight);
  const auto filters = static_cast<double>(problem.weight[0]);
  const double multiplications = output * weight / filters;
  const double copied = multiplications / filters * static_cast<double>(problem.geometry.groups);
  return multiplications + 32 * copied + 64 * (product(problem.input) + weight + output);
}

const std::vector<Axis>& grid_axes() {
  static const std::vector<Axis> axes = [] {
    std::vector<Axis> all;
    const auto add_lengths = [&](Axis axis) {
      for (int64_t more = 0; more < 34 * axis.stride; ++more) {
        axis.input = axis.least_input() + more;
        all.push_back(axis);
      }
    };
    for (int64_t window = 2; window <= 7; ++window) {
      for (int64_t stride = 1; stride <= 4; ++stride) {
        for (int64_t padding = 1; padding <= (stride == 1 ? window - 1 : window / 2); ++padding) {
          add_lengths({.window = window, .stride = stride, .padding = padding});
        }
      }
    }
    for (const int64_t dilation : {2, 3, 8, 16, 18}) {
      add_lengths({.window = 2, .dilation = dilation, .padding = dilation});
      add_lengths({.window = 3, .dilation = dilation, .padding = dilation});
      add_lengths({.window = 3, .dilation = dilation, .padding = 2 * dilation});
    }
    return all;
  }();
  return axes;
}

// The rank and the dim of the grid's axis.
constexpr std::pair<int64_t, int64_t> grid_places[] = {{1, 0}, {2, 0}, {2, 1},
                                                       {3, 0}, {3, 1}, {3, 2}};

// The groups, and the channels and filters of each. oneDNN has other code for each of these.
constexpr std::array<int64_t, 3> grid_channels[] = {{16, 1, 1}, {1, 3, 16}, {1, 16, 16}};

}  // namespace

std::string to_string(const Case& c) {
  constexpr const char* routes[] = {"convolution", "transposed", "kernels"};
  const auto letter = [](Layout layout) { return layout == Layout::contiguous ? 'c' : 'l'; };
  const auto& [stride, padding, dilation, groups] = c.problem.geometry;
  return fmt::format(
      "{} in {}, input {}, weight {}, stride {}, padding {}, dilation {}, groups {}, bias {}, "
      "layouts {}{}{}, threads {}",
      routes[static_cast<int>(c.route)], brief(c.dtype), brief(c.problem.input),
      brief(c.problem.weight), brief(stride), brief(padding), brief(dilation), groups, c.has_bias,
      letter(c.input_layout), letter(c.weight_layout), letter(c.output_layout), c.threads);
}

Case random_case(uint64_t number) {
  Dice dice(number);
  const int64_t rank = dice.any_of({1, 2, 2, 3, 3});
  // oneDNN cuts up a large problem in other ways.
  const double budget = dice.one_in(32) ? 3e8 : 1e7;
  const bool has_short_axis = dice.one_in(3);
  Case c;
  do {
    c.problem = random_problem(dice, random_axes(dice, rank, has_short_axis));
  } while (cost_of(c.problem) > budget);
  c.route = dice.any_of<Route>(
      {Route::convolution, rank < 3 ? Route::transposed : Route::kernels, Route::kernels});
  c.dtype = dice.one_in(4) ? bfloat16 : float32;
  c.has_bias = dice.one_in(2);
  c.threads = static_cast<int>(dice.any_of({1, 1, 1, 2, 2, 2, 3}));
  const auto any_layout = [&] {
    return dice.any_of<Layout>({Layout::contiguous, Layout::channels_last});
  };
  c.input_layout = any_layout();
  c.weight_layout = dice.one_in(4) ? any_layout() : c.input_layout;
  c.output_layout = dice.one_in(4) ? any_layout() : c.input_layout;
  return c;
}

uint64_t grid_size() {
  return grid_axes().size() * std::size(grid_places) * std::size(grid_channels) * 2;
}

Case grid_case(uint64_t number) {
  constexpr uint64_t prime = 1'000'003;
  uint64_t rest = number * prime % grid_size();
  const auto next_of = [&](const auto& choices) {
    return choices[std::exchange(rest, rest / std::size(choices)) % std::size(choices)];
  };
  const auto [rank, dim] = next_of(grid_places);
  const auto [groups, channels, filters] = next_of(grid_channels);
  std::vector<Axis> axes(rank, {.input = 2});
  axes[dim] = next_of(grid_axes());
  Dice dice(number);
  Case c{.problem = with_axes({{dice.between(1, 2), groups * channels},
                               {groups * filters, channels},
                               {{}, {}, {}, groups}},
                              axes),
         .route = Route::kernels,
         .has_bias = dice.one_in(2)};
  c.input_layout = c.weight_layout = c.output_layout =
      rest == 0 ? Layout::contiguous : Layout::channels_last;
  return c;
}

std::vector<Case> ordinary_cases() {
  // clang-format off
  const Problem problems[] = {
      // input            weight             stride     padding    dilation groups
      {{2, 32, 14, 14},   {32, 32, 3, 3},    {{1, 1},    {1, 1},    {1, 1}}},      // ResNet
      {{2, 32, 14, 14},   {32, 32, 3, 3},    {{2, 2},    {1, 1},    {1, 1}}},
      {{2, 128, 7, 7},    {32, 128, 1, 1},   {{2, 2},    {0, 0},    {1, 1}}},
      {{2, 32, 2, 2},     {32, 32, 3, 3},    {{1, 1},    {1, 1},    {1, 1}}},
      {{2, 32, 1, 1},     {32, 32, 3, 3},    {{2, 2},    {1, 1},    {1, 1}}},
      {{2, 16, 16, 16},   {16, 16, 7, 7},    {{2, 2},    {3, 3},    {1, 1}}},
      {{2, 64, 8, 8},     {64, 16, 3, 3},    {{1, 1},    {1, 1},    {1, 1}, 4}},   // ResNeXt
      {{2, 32, 14, 14},   {32, 1, 3, 3},     {{2, 2},    {1, 1},    {1, 1}, 32}},  // MobileNet
      {{2, 32, 14, 14},   {32, 1, 7, 7},     {{1, 1},    {3, 3},    {1, 1}, 32}},  // ConvNeXt
      {{2, 16, 16, 16},   {16, 16, 4, 4},    {{2, 2},    {1, 1},    {1, 1}}},      // DCGAN
      {{2, 16, 16, 16},   {16, 16, 2, 2},    {{2, 2},    {0, 0},    {1, 1}}},      // U-Net
      {{2, 16, 32, 32},   {16, 16, 16, 16},  {{16, 16},  {0, 0},    {1, 1}}},      // ViT
      {{1, 16, 33, 33},   {16, 16, 3, 3},    {{1, 1},    {12, 12},  {12, 12}}},    // DeepLab
      {{1, 16, 33, 33},   {16, 16, 3, 3},    {{1, 1},    {36, 36},  {36, 36}}},
      {{1, 16, 20, 20},   {16, 16, 3, 3},    {{2, 2},    {2, 2},    {2, 2}}},
      {{2, 16, 200},      {16, 16, 3},       {{1},       {128},     {64}}},        // TCN
      {{1, 16, 2000},     {16, 16, 2},       {{1},       {512},     {512}}},       // WaveNet
      {{2, 16, 256},      {16, 16, 16},      {{8},       {4},       {1}}},         // HiFi-GAN
      {{2, 32, 256},      {32, 16, 41},      {{4},       {20},      {1}, 2}},
      {{1, 16, 4, 8, 8},  {16, 16, 3, 3, 3}, {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}}},   // R3D
      {{1, 16, 4, 8, 8},  {16, 16, 3, 3, 3}, {{2, 2, 2}, {1, 1, 1}, {1, 1, 1}}},
  };
  // clang-format on
  std::vector<Case> cases;
  for (const Problem& problem : problems) {
    for (const Layout layout : {Layout::contiguous, Layout::channels_last}) {
      cases.push_back({problem, Route::kernels, float32, true, 1, layout, layout, layout});
    }
  }
  return cases;
}

}  // namespace retape::testing
