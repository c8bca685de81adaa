// Anomaly mode, the profiler, the drawing of a tape and assert_close.

#include <complex>
#include <map>

#include "diagnostics/reports.h"
#include "retape/diagnostics/anomaly.h"
#include "retape/diagnostics/dot.h"
#include "retape/diagnostics/profiler.h"
#include "retape/testing.h"
#include "support/full_disk.h"

namespace retape {
namespace {

using namespace testing;

int64_t count_of(std::string_view part, const std::string& text) {
  int64_t count = 0;
  for (size_t at = text.find(part); at != std::string::npos; at = text.find(part, at + 1)) ++count;
  return count;
}

TEST_CASE("anomaly mode names the first op whose backward makes a NaN") {
  const Tensor x = zeros(2, {.requires_grad = true});
  const auto loss = [&] { return (x.exp().log().sqrt() * 0).sum(); };
  CHECK_NOTHROW(loss().backward());
  int calls = 0;
  const DetectAnomaly guard({.describe_caller = [&] { return fmt::format("call {}", ++calls); }});
  CHECK_ERROR(AutogradError,
              "sqrt: its backward made NaN in the gradient of input 0.\n"
              "Its forward was called from:\ncall 3",
              loss().backward());
  CHECK_ERROR(AutogradError, "was given NaN", (x * 2).backward(full(2, NAN)));

  const Tensor root = x.clone();
  root[0].sqrt_();
  CHECK_ERROR(AutogradError,
              "sqrt: its backward made NaN in the gradient of input 0.\nIts forward was",
              (root * 0).sum().backward());
}

TEST_CASE("anomaly mode adds the place to other errors of a backward") {
  const Tensor x = ones(2, {.requires_grad = true});
  const Tensor before = x.exp();
  const DetectAnomaly guard({.check_nan = false});
  CHECK_NOTHROW((x * NAN).sum().backward());
  CHECK_ERROR(AutogradError, "Its forward was called from:", x.exp().add_(1).sum().backward());
  CHECK_ERROR(AutogradError, "ran outside anomaly mode", before.add_(1).sum().backward());
}

TEST_CASE("the profiler counts each op's calls, and not the ops that it is built from") {
  const Tensor x = random_leaf({2, 3});
  Profiler profiler({.max_events = 6});
  {
    const ProfileSection section("a \"step\"");
    x.sin().sin();
  }
  x.sin().sum().backward();
  profiler.stop();
  x.cos();

  std::map<std::string, std::pair<int64_t, int64_t>> calls;
  for (const ProfileRow& row : profiler.rows()) {
    calls[row.op] = {row.forward_calls, row.backward_calls};
  }
  CHECK(calls["sin"] == std::pair<int64_t, int64_t>(3, 1));
  CHECK(calls["sum"] == std::pair<int64_t, int64_t>(1, 1));
  CHECK_FALSE(calls.contains("cos"));
  CHECK(count_of("\nsin ", profiler.table()) == 1);
  CHECK(count_of("other ops", profiler.table(1)) == 1);

  const std::string trace = profiler.chrome_trace();
  CHECK(count_of(R"("ph":"X")", trace) == 6);
  CHECK(count_of(R"json("shapes":"(2, 3)")json", trace) == 4);
  CHECK(count_of(R"("name":"a \"step\"")", trace) == 1);
  CHECK_ERROR(IoError, "No such file", profiler.export_chrome_trace("/no/such/folder/trace.json"));
}

TEST_CASE_FIXTURE(ScratchFolder, "a trace replaces an older one whole or not at all") {
  const Profiler profiler;
  const std::string path = write("trace.json", "old");
  CHECK(survives_full_disk(path, [&] { profiler.export_chrome_trace(path); }));
  profiler.export_chrome_trace(path);
  CHECK(contents(path) == profiler.chrome_trace());
}

TEST_CASE("a tape is drawn with shapes and names") {
  const OnHost on_host;
  const Tensor w = ones({2, 3}, {.requires_grad = true});
  const Tensor y = w.tanh();
  CHECK(to_dot((y * y).sum(), {{"layer.\"w\"", w}}) == R"dot(digraph tape {
  node [shape=box, style=filled, fontname=monospace];
  edge [fontname=monospace, fontsize=10];
  n0 [label="sum", fillcolor=white];
  n1 [label="mul", fillcolor=white];
  n2 [label="tanh", fillcolor=white];
  n3 [label="layer.\"w\"\n(2, 3)", fillcolor=lightblue];
  n1 -> n0 [label=" (2, 3)"];
  n2 -> n1 [label=" (2, 3)"];
  n2 -> n1 [label=" (2, 3)"];
  n3 -> n2 [label=""];
  result0 [label="()", fillcolor=palegreen];
  n0 -> result0 [label=""];
}
)dot");
}

TEST_CASE("names stay text in a trace and in a drawing") {
  const std::string name = "\\N\"&lt;\t\x01é\xff\uFFFF";
  const Profiler profiler;
  {
    const ProfileSection section(name);
  }
  CHECK(count_of(R"("name":"\\N\"&lt;\t\u0001é\\xff)"
                 "\uFFFF\"",
                 profiler.chrome_trace()) == 1);
  const Tensor w = ones({2}, {.requires_grad = true});
  CHECK(count_of(R"(label="\\N\"&amp;lt;  é\\xff \n)", to_dot(w.sum(), {{name, w}})) == 1);
}

TEST_CASE("a comparison lists the elements that are furthest apart") {
  const Tensor expected = tensor({{1.0, 2.0}, {3.0, 4.0}});
  CHECK(compare(expected + 1e-6, expected));
  CHECK(to_string(compare(tensor({{1.0, 2.5}, {4.0, 4.0}}), expected)) ==
        "2 of 4 elements differ by more than atol 1e-05 and rtol 1.3e-06; the furthest apart:\n"
        "  [1, 0] is 4, expected 3: off by 1, or 0.333 of it\n"
        "  [0, 1] is 2.5, expected 2: off by 0.5, or 0.25 of it");
  CHECK(compare(expected + 0.1, expected, {.rtol = 0.2}));
  CHECK_ERROR(AssertionError, "4 of 4 elements", assert_close(expected + 0.1, expected));
}

TEST_CASE("a comparison minds shapes, dtypes, NaN and large integers") {
  const Tensor x = ones({2, 3});
  CHECK_SAYS(compare(x, x.t()), "the shapes differ: (2, 3), expected (3, 2)");
  CHECK_SAYS(compare(x, x.to(float64)), "the dtypes differ");
  CHECK(compare(x, x.to(float64), {.check_dtype = false}));
  CHECK_SAYS(compare(x.t(), ones({3, 2}), {.check_stride = true}), "the strides differ");
  CHECK_SAYS(compare(Tensor(), x), "the actual tensor is undefined");
  CHECK_SAYS(compare(tensor(NAN), tensor(NAN)), "[] is nan, expected nan");
  CHECK(compare(tensor({NAN, INFINITY}), tensor({NAN, INFINITY}), {.equal_nan = true}));
  CHECK_SAYS(compare(tensor({INT64_MAX}), tensor({INT64_MAX - 1})), "is 9223372036854775807");
  CHECK_SAYS(compare(tensor({true}), tensor({false})), "is true, expected false");
  const Tensor z = tensor({std::complex<double>(1, 2)});
  CHECK_SAYS(compare(z.conj(), z), "is 1-2j, expected 1+2j");
}

}  // namespace
}  // namespace retape
