// Has the compiler describe a kernel's parameters, in a constant that is read from its output.
namespace moonwarp_signature {

// `code` is 0 for a class, 1 for bool, 2 for signed, 3 for unsigned, 4 for floating point.
template <class T, bool = __is_enum(T)>
struct Number {
  enum { code = 0, size = 0 };
};
template <class T>
struct Number<T, true> : Number<__underlying_type(T)> {};

#define MOONWARP_NUMBER(T, CODE)            \
  template <>                               \
  struct Number<T> {                        \
    enum { code = CODE, size = sizeof(T) }; \
  };
#define MOONWARP_INTEGER(T) MOONWARP_NUMBER(signed T, 2) MOONWARP_NUMBER(unsigned T, 3)
MOONWARP_NUMBER(bool, 1)
MOONWARP_NUMBER(char, (char(-1) < 0 ? 2 : 3))
MOONWARP_INTEGER(char)
MOONWARP_INTEGER(short)
MOONWARP_INTEGER(int)
MOONWARP_INTEGER(long)
MOONWARP_INTEGER(long long)
MOONWARP_NUMBER(float, 4)
MOONWARP_NUMBER(double, 4)

// `indirection` is 0 for a value, 1 for a pointer, 2 for a pointer to const.
template <class T, int Indirection>
struct Is : Number<T> {
  enum { indirection = Indirection };
};
template <class T> struct Traits : Is<T, 0> {};
template <class T> struct Traits<T*> : Is<T, 1> {};
template <class T> struct Traits<volatile T*> : Is<T, 1> {};
template <class T> struct Traits<const T*> : Is<T, 2> {};
template <class T> struct Traits<const volatile T*> : Is<T, 2> {};

// signature.rs reads this layout.
struct Parameter {
  unsigned size;
  unsigned char code, number_size, indirection, unused;
  char function_name[248];
};

template <class MoonwarpType>
constexpr Parameter describe() {
  typedef Traits<MoonwarpType> T;
  Parameter parameter = {sizeof(MoonwarpType), T::code, T::size, T::indirection, 0, {}};
  const char* name = __PRETTY_FUNCTION__;
  for (int at = 0; at < 247 && name[at]; ++at) parameter.function_name[at] = name[at];
  return parameter;
}

// One more entry than there are parameters, as an array cannot be empty.
template <class... Types>
struct List {
  Parameter parameters[sizeof...(Types) + 1];
};

template <class Kernel>
struct moonwarp_of;
template <class... Types>
struct moonwarp_of<void (*)(Types...)> {
  typedef List<Types...> moonwarp_type;
  static constexpr moonwarp_type moonwarp_list() {
    return {{describe<Types>()..., describe<int>()}};
  }
};
template <class... Types>
struct moonwarp_of<void (*)(Types...) noexcept> : moonwarp_of<void (*)(Types...)> {};

}  // namespace moonwarp_signature
