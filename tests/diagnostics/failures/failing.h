#pragma once

#include <retape/testing.h>

namespace failing {

namespace rt = retape;

inline rt::Tensor half_hidden(const rt::Tensor& x) { return x * x.detach(); }
inline rt::Tensor one() { return rt::ones(1, {.requires_grad = true}); }

inline auto comparison() { return rt::testing::compare(rt::tensor({1, 2}), rt::tensor({1, 3})); }
inline auto gradcheck() { return rt::gradcheck(half_hidden, one()); }
inline auto opcheck() { return rt::opcheck(half_hidden, one()); }

}  // namespace failing
