// A host with a copy of fmt inside it, which shares no symbol with the one that retape links.

#define FMT_HEADER_ONLY
#define FMT_BEGIN_NAMESPACE \
  namespace fmt {           \
  inline namespace bundled {
#define FMT_END_NAMESPACE \
  }                       \
  }
#include <fmt/format.h>

#include "process.h"
#include "retape/retape.h"

int main() {
  using retape::testing::expect;
  const retape::Tensor x = retape::tensor({1.0, 2.0});
  expect(fmt::format("{} {} {}", x * 2, x.dtype(), x.device()) ==
             "tensor([2., 4.]) retape.float32 cpu",
         "the host's fmt prints retape's types");

  const auto message_of = [](const auto& fail) -> std::string {
    try {
      fail();
    } catch (const retape::ShapeError& error) {
      return error.what();
    }
    return "";
  };
  expect(message_of([&] { x + retape::ones({3}); }).find("(2,) and (3,)") != std::string::npos,
         "the library formats with its fmt");
  expect(message_of([&] { RETAPE_CHECK(x.dim() == 0, ShapeError, "got {}", x.shape()); }) ==
             "got (2,)",
         "the headers format with the host's");
  fmt::print("fmt {}\n", FMT_VERSION);
}
