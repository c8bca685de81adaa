#include <retape/tensor.h>

int main() {
  const retape::Tensor m = retape::arange(6).view({2, 3});
#if defined(WITH_COMMA)
  m[0, 1] = 10;
  m[retape::tensor({1}), 2] += m[0, 1];
#endif
  return retape::equal(m, retape::tensor({{0, 10, 2}, {3, 4, 15}})) ? 0 : 1;
}
