; CEL's values and operators, as policies see them. A function named like an entry of the overload table models that
; entry. Its last parameter, `o`, is an unknown result of the right type, for the cases that it does not model.
; `searching` is defined before this file is read.

; A double is the decimal that it prints as, and infinity is 1e400. `form` tells equal doubles apart, such as 0.0 and -0.0.
(declare-datatype V (
  (error) (null) (bool (truth Bool)) (int (whole Int)) (double (real Real) (form Int)) (nan (nan_id Int))
  (string (text String)) (list (list_id Int)) (map (map_id Int)) (empty) (present (inner V)) (other (other_id Int))))
(declare-fun raw_field (V String) V)
(declare-fun raw_item (V Int) V)
(declare-fun raw_length (V) Int)
(declare-fun has_key (V String) Bool)
(declare-fun has_other_keys (V) Bool)

(define-fun is.true ((a V)) Bool (= a (bool true)))
(define-fun is.false ((a V)) Bool (= a (bool false)))
(define-fun is.error ((a V)) Bool ((_ is error) a))
(define-fun is.null ((a V)) Bool ((_ is null) a))
(define-fun is.bool ((a V)) Bool ((_ is bool) a))
(define-fun is.int ((a V)) Bool ((_ is int) a))
(define-fun is.nan ((a V)) Bool ((_ is nan) a))
(define-fun is.double ((a V)) Bool (or ((_ is double) a) (is.nan a)))
(define-fun is.ordered ((a V)) Bool (or (is.int a) ((_ is double) a)))
(define-fun is.number ((a V)) Bool (or (is.int a) (is.double a)))
(define-fun is.string ((a V)) Bool ((_ is string) a))
(define-fun is.list ((a V)) Bool ((_ is list) a))
(define-fun is.map ((a V)) Bool ((_ is map) a))
(define-fun is.empty ((a V)) Bool ((_ is empty) a))
(define-fun is.present ((a V)) Bool ((_ is present) a))
(define-fun is.optional ((a V)) Bool (or (is.empty a) (is.present a)))
(define-fun is.other ((a V)) Bool ((_ is other) a))
(define-fun is.scalar ((a V)) Bool (or (is.null a) (is.bool a) (is.number a) (is.string a)))
(define-fun is.json ((a V)) Bool (or (is.scalar a) (is.list a) (is.map a)))
(define-fun same_kind ((a V) (b V)) Bool
  (or (and (is.bool a) (is.bool b)) (and (is.number a) (is.number b)) (and (is.string a) (is.string b))))

; Containers
(define-fun data ((a V)) V (ite (and (not searching) (is.error a)) null a))
(define-fun field ((a V) (key String)) V (data (raw_field a key)))
(define-fun item ((a V) (i Int)) V (data (raw_item a i)))
(define-fun length ((a V)) Int (abs (raw_length a)))
(define-fun in_range ((a V) (i Int)) Bool (and (<= 0 i) (< i (length a))))
(define-fun unwrapped ((a V)) V (ite (is.present a) (inner a) a))
; `hides_null` says that the key's default is null, so that a null counts as absent.
(define-fun holds ((a V) (key String) (hides_null Bool)) Bool
  (and (has_key a key) (not (and hides_null (is.null (field a key))))))
(define-fun select_optional ((a V) (key String) (hides_null Bool)) V
  (ite (or (is.empty a) (= a (present null))) empty
    (ite (is.map (unwrapped a))
      (ite (holds (unwrapped a) key hides_null) (present (field (unwrapped a) key)) empty)
      error)))
(define-fun select_field ((a V) (key String) (hides_null Bool)) V
  (ite (is.map a) (ite (has_key a key) (field a key) error) (ite (is.optional a) (select_optional a key hides_null) error)))
(define-fun |_[_]| ((a V) (b V) (o V)) V
  (ite (and (is.list a) (is.int b)) (ite (in_range a (whole b)) (item a (whole b)) error)
    (ite (and (is.map a) (is.string b)) (select_field a (text b) false) o)))
(define-fun |size| ((a V) (o V)) V
  (ite (is.string a) (int (str.len (text a))) (ite (or (is.list a) (is.map a)) (int (length a)) o)))

; Comparison. An int is rounded when it is compared with a double, which matters only if both are beyond 2^53.
(define-fun value ((a V)) Real (ite (is.int a) (to_real (whole a)) (real a)))
(define-fun below ((x Real) (limit Real)) Bool (and (< x limit) (< (- limit) x)))
(define-fun compare_exactly ((a V) (b V)) Bool
  (or (and (is.int a) (is.int b)) (below (value a) 9007199254740992.0) (below (value b) 9007199254740992.0)))
(define-fun |_<_| ((a V) (b V) (o V)) V
  (ite (and (is.ordered a) (is.ordered b)) (bool (ite (compare_exactly a b) (< (value a) (value b)) (is.true o)))
    (ite (or (is.nan a) (is.nan b)) error
      (ite (and (is.string a) (is.string b)) (bool (str.< (text a) (text b))) o))))
(define-fun equal_scalars ((a V) (b V) (o V)) Bool
  (ite (and (is.ordered a) (is.ordered b)) (ite (compare_exactly a b) (= (value a) (value b)) (is.true o))
    (and (= a b) (not (is.nan a)))))
(define-fun |_==_| ((a V) (b V) (o V)) V
  (ite (or (is.null a) (is.null b) (same_kind a b)) (bool (equal_scalars a b o))
    (ite (or (is.scalar a) (is.scalar b)) error o)))

; Arithmetic. With ints it is exact. With doubles, the result is only known to be near the exact one.
(define-fun checked ((i Int)) V (ite (and (<= (- 9223372036854775808) i) (<= i 9223372036854775807)) (int i) error))
(define-fun finite ((a V)) Bool (below (value a) ${OVERFLOW}))
(define-fun clamp ((x Real) (low Real) (high Real)) Real (ite (< x low) low (ite (> x high) high x)))
(define-fun near ((exact Real) (scale Real) (o V)) V
  (let ((slack (+ (/ scale 1000000000000000.0) (/ 1.0 ${HUGE}))))
    (double
      (ite searching exact
        (ite (below exact ${HUGE}) (clamp (real o) (- exact slack) (+ exact slack))
          (ite (> exact 0.0) (+ (/ ${HUGE} 2.0) (abs (real o))) (- (/ ${HUGE} (- 2.0)) (abs (real o))))))
      (form o))))
(define-fun arithmetic ((a V) (b V) (o V) (of_ints V) (of_finite V) (of_infinite V)) V
  (ite (and (is.int a) (is.int b)) of_ints
    (ite (and (is.number a) (is.number b))
      (ite (or (and (is.int a) (not (finite a))) (and (is.int b) (not (finite b)))) error
        (ite (or (is.nan a) (is.nan b)) (nan (nan_id o))
          (ite (and (finite a) (finite b)) of_finite of_infinite)))
      o)))
(define-fun infinity ((positive Bool) (o V)) V (double (ite positive ${INFINITY} (- ${INFINITY})) (form o)))
(define-fun sum ((a V) (b V) (o V) (of_ints Int) (exact Real) (positive Bool)) V
  (arithmetic a b o (checked of_ints) (near exact (+ (abs (value a)) (abs (value b))) o)
    (ite (or (finite a) (finite b)) (infinity positive o) o)))
(define-fun |_+_| ((a V) (b V) (o V)) V
  (ite (and (is.string a) (is.string b)) (string (str.++ (text a) (text b)))
    (sum a b o (+ (whole a) (whole b)) (+ (value a) (value b)) (> (value (ite (finite a) b a)) 0.0))))
(define-fun |_-_| ((a V) (b V) (o V)) V
  (sum a b o (- (whole a) (whole b)) (- (value a) (value b)) (ite (finite a) (< (value b) 0.0) (> (value a) 0.0))))
; A double below 1e-308 may differ by 1% from the decimal that it prints as. `spread` allows for that.
(define-fun scaled ((exact Real) (spread Real) (o V)) V (near exact (+ (abs exact) (/ spread ${HUGE})) o))
(define-fun |_*_| ((a V) (b V) (o V)) V
  (arithmetic a b o (checked (* (whole a) (whole b))) (scaled (* (value a) (value b)) (+ (abs (value a)) (abs (value b))) o)
    (ite (or (= (value a) 0.0) (= (value b) 0.0)) o (infinity (= (> (value a) 0.0) (> (value b) 0.0)) o))))
(define-fun quotient ((i Int) (j Int)) Int (let ((q (div (abs i) (abs j)))) (ite (= (< i 0) (< j 0)) q (- q))))
(define-fun |_/_| ((a V) (b V) (o V)) V
  (ite (and (is.ordered b) (= (value b) 0.0)) (ite (and (is.int a) (is.int b)) error o)
    (arithmetic a b o (checked (quotient (whole a) (whole b)))
      (ite (and (not searching) (below (value b) 0.00000000000000000001)) o (scaled (/ (value a) (value b)) 0.0 o))
      (ite (finite b) (infinity (= (> (value a) 0.0) (> (value b) 0.0)) o) o))))
(define-fun |_%_| ((a V) (b V) (o V)) V
  (ite (and (is.int a) (is.int b) (> (whole b) 0)) (checked (- (whole a) (* (whole b) (quotient (whole a) (whole b))))) o))
(define-fun |-_| ((a V) (o V)) V
  (ite (is.int a) (checked (- (whole a))) (ite (is.ordered a) (double (- (real a)) (form o)) o)))

; Strings
(define-fun of_strings ((a V) (b V) (result V)) V (ite (and (is.string a) (is.string b)) result error))
(define-fun |contains| ((a V) (b V) (o V)) V (of_strings a b (bool (str.contains (text a) (text b)))))
(define-fun |startsWith| ((a V) (b V) (o V)) V (of_strings a b (bool (str.prefixof (text b) (text a)))))
(define-fun |endsWith| ((a V) (b V) (o V)) V (of_strings a b (bool (str.suffixof (text b) (text a)))))
(define-fun |indexOf| ((a V) (b V) (o V)) V
  (ite (and (is.string a) (is.string b)) (int (str.indexof (text a) (text b) 0)) o))
(define-fun |trim| ((a V) (o V)) V (of_strings a a (ite searching a (string (text o)))))

; Optionals
(define-fun |hasValue| ((a V) (o V)) V (ite (is.optional a) (bool (is.present a)) error))
(define-fun |optional.of| ((a V) (o V)) V (present a))
(define-fun |dyn| ((a V) (o V)) V a)
