# Turns a page's `cpp` blocks into one program, each in a scope of its own, and its `text` blocks
# into what that program must print.

BEGIN {
  print "#include <retape/retape.h>\n#include <complex>\n#include <fstream>" > program
  print "namespace rt = retape;\nint main() {\nrt::manual_seed(0);" > program
}
/^```cpp$/ { block = "cpp"; printf "{\n#line %d \"%s\"\n", NR + 1, FILENAME > program; next }
/^```text$/ { block = "text"; next }
/^```$/ { if (block == "cpp") print "}" > program; block = ""; next }
block == "cpp" { print > program }
block == "text" { print > output }
END { print "}" > program }
