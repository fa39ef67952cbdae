/** Spins under a compiled frame that the loading of a class has invalidated. */
public class Deoptimized {
    static volatile long sink;
    static volatile boolean finished;

    static class Shape {
        int sides() { return 0; }
    }

    static class Square extends Shape {
        @Override int sides() { return 4; }
    }

    static void callee(boolean last) throws Exception {
        if (!last) return;
        Class.forName("Deoptimized$Square").getDeclaredConstructor().newInstance();
        System.out.println("ready");
        while (!finished) sink++;
    }

    static void inlined(boolean last) throws Exception {
        callee(last); // line of inlined
    }

    static int victim(Shape shape, boolean last) throws Exception {
        inlined(last);
        return shape.sides();
    }

    public static void main(String[] arguments) throws Exception {
        Shape shape = new Shape();
        for (int i = 0; i < 100_000; i++) sink += victim(shape, false);
        victim(shape, true);
    }
}
