%% Workloads with known stacks. Each exported function is a mode.
-module(erlang_shapes).
-export([split/0, mixed/0, reloading/0, spin/2]).

spin(0, Sum) -> Sum;
spin(Count, Sum) -> spin(Count - 1, (Sum * 31 + Count) rem 1000003). % the hot line

sixty(Unit) -> 1 + spin(6 * Unit, 0).
thirty(Unit) -> 1 + spin(3 * Unit, 0).
zehn_größe(Unit) -> 1 + spin(Unit, 0).

split(0) -> 0;
split(Rounds) ->
    Unit = 10000 + rand:uniform(20000),
    put(sum, sixty(Unit)), % the first call
    put(sum, thirty(Unit)),
    put(sum, zehn_größe(Unit)),
    split(Rounds - 1).

descend(1) -> 1 + split(erlang:unique_integer());
descend(Depth) -> 1 + descend(Depth - 1).

split() -> io:put_chars("ready\n"), descend(200).

callback() -> length(lists:map(fun(Count) -> 1 + spin(Count, 0) end, [100000])).
builtin() -> byte_size(erlang:md5(binary:copy(<<"x">>, 200000))).
collecting(0, List) -> length(List);
collecting(Count, List) -> collecting(Count - 1, [{Count} | List]).

%% `wide` makes its frame where the return addresses of `narrow` have just been.
narrow(0) -> 0;
narrow(Depth) -> 1 + narrow(Depth - 1).
wide(A, B, C, D) -> E = spin(0, A), F = spin(0, B), G = spin(0, C), spin(0, D) + A + B + C + E + F + G.
alternating(0) -> 0;
alternating(Count) -> put(sum, narrow(8) + wide(Count, Count + 1, Count + 2, Count + 3)), alternating(Count - 1).

mixed() -> io:put_chars("ready\n"), mix().
mix() -> put(sum, callback() + builtin() + collecting(20000, []) + alternating(10000)), mix().

%% Two modules with the same code take turns at one address.
load(Name) ->
    Call = {call, 1, {remote, 1, {atom, 1, ?MODULE}, {atom, 1, spin}}, [{integer, 1, 20000000}, {integer, 1, 0}]},
    Run = {function, 1, run, 0, [{clause, 1, [], [], [{op, 1, '+', Call, {integer, 1, 1}}]}]},
    {ok, Name, Code} = compile:forms([{attribute, 1, module, Name}, {attribute, 1, export, [{run, 0}]}, Run]),
    {module, Name} = code:load_binary(Name, "", Code),
    Sum = Name:run(),
    code:delete(Name),
    code:purge(Name),
    Sum.
even() -> 1 + load(aaa).
odd() -> 1 + load(bbb).
reloading() -> io:put_chars("ready\n"), reload().
reload() -> put(sum, even() + odd()), reload().
