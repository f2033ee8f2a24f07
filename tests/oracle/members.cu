// Host members are a part of their class, to every trait.
#include <cstdio>
#include <iostream>
#include <string>
#include <type_traits>

#define FIELD(name) int name
#define TYPE_OF(expression) decltype(expression)

struct Named {
  static const char* name() { return std::getenv("NAME"); }
};
template <class T, class = void> struct has_name : std::false_type {};
template <class T> struct has_name<T, TYPE_OF((void)T::name())> : std::true_type {};

template <class T> struct has_size {
  template <class U, int (U::*)() const> struct Probe;
  template <class U> static char test(Probe<U, &U::size>*);
  template <class U> static long test(...);
  static const bool value = sizeof(test<T>(nullptr)) == 1;
};

struct Owner { ~Owner() { std::puts("gone"); } Owner(const Owner& other) : data(other.data) { std::puts("copied"); } void show(std::ostream& out) { out << 1; } float* data; };
struct Parsed { explicit Parsed(const std::string& text) : count(std::stoi(text)) {} int count; };
struct Optioned { Optioned(std::string text = "") { count = text.size(); } int count; };
struct Fields { FIELD(unused); int used; int size() const { return std::printf("4"); } };
struct Outer {
  struct Inner { int n; void show() const { std::cout << n; } } inner;
  auto twice() const { return 2.0 * inner.n; }
};
struct Labelled { Labelled(int n, const std::string& label = "") : n(n) {} int n; };
struct Shape { virtual void show() const { std::cout << 1; } int sides; };
// cppcheck-suppress uninitMemberVar
struct Empty { Empty() {} int n; };

struct Sum { double total; };
struct Term { Sum operator+(Term) const { std::puts("added"); return {}; } };

__global__ void members(Owner owner, Parsed parsed, Outer outer) {
  static_assert(has_name<Named>::value && !has_name<Fields>::value);
  static_assert(has_size<Fields>::value && sizeof(Fields) == 8);
  static_assert(!std::is_trivially_copyable<Owner>::value);
  static_assert(!std::is_trivially_destructible<Owner>::value);
  static_assert(!std::is_aggregate<Parsed>::value && !std::is_default_constructible<Parsed>::value);
  static_assert(!std::is_trivially_default_constructible<Optioned>::value);
  // cppcheck-suppress [sizeofCalculation, sizeofFunctionCall]
  static_assert(sizeof(outer.twice()) == 8 && sizeof(Term{} + Term{}) == 8);
  static_assert(std::is_constructible<Labelled, int>::value && sizeof(Shape) == 16);
  __shared__ Empty empty;
  empty.n = parsed.count;
  __syncthreads();
  owner.data[threadIdx.x] = empty.n + outer.inner.n;
}
