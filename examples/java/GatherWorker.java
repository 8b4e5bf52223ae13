// An opdiff worker for ONNX Gather, forward and backward, with no dependencies. It needs Java 17.
//
//     opdiff check-worker 'java examples/java/GatherWorker.java'
//     opdiff run --worker 'java examples/java/GatherWorker.java'
//
// To test a JVM library, call it from Gather.forward and Gather.backward.

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

public class GatherWorker {
    /** What the worker takes. opdiff generates nothing else. */
    static final String HELLO = """
            {"opdiff": 1, "name": "java-gather", "version": "1", "dtypes": ["f32"], "backward": true, \
            "ops": {"gather": {"dtypes": ["f32"]}}, "max_nodes": 1}""";

    public static void main(String[] args) throws IOException {
        var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var out = new PrintStream(System.out, /* flush each line */ true, UTF_8);
        out.println(HELLO);
        for (String line; (line = in.readLine()) != null; ) {
            try {
                out.println(answer(object(new Json(line).value())));
            } catch (RuntimeException error) {
                // The right answer to an invalid case, and a finding on a valid one.
                out.println("{\"error\": " + Json.quote(error.toString()) + "}");
            }
        }
    }

    static String answer(Map<String, Object> request) {
        var node = object(list(request.get("nodes")).get(0));
        if (list(request.get("nodes")).size() != 1 || !node.get("op").equals("gather")) {
            return "{\"unsupported\": \"anything but one gather\"}";
        }
        var inputs = new HashMap<Object, Map<String, Object>>();
        list(request.get("inputs")).forEach(input -> inputs.put(object(input).get("name"), object(input)));
        var args = list(node.get("args"));
        if (args.size() != 2) throw new IllegalArgumentException("gather takes data and indices");
        var data = inputs.get(args.get(0));
        var indices = inputs.get(args.get(1));
        if (!List.of("i32", "i64").contains(indices.get("dtype"))) {
            throw new IllegalArgumentException("indices must be i32 or i64");
        }
        if (!data.get("dtype").equals("f32")) return "{\"unsupported\": \"data other than f32\"}";

        double axis = (Double) object(node.get("attrs")).getOrDefault("axis", 0.0);
        var gather = new Gather(shape(data), (int) axis, shape(indices), values(indices));
        String answer = "{\"output\": " + tensor(gather.outputShape, gather.forward(floats(data)));
        if (request.containsKey("upstream") && Boolean.TRUE.equals(data.get("grad"))) {
            var upstream = object(request.get("upstream"));
            if (!Arrays.equals(shape(upstream), gather.outputShape)) {
                throw new IllegalArgumentException("upstream must have the output's shape");
            }
            String gradient = tensor(shape(data), gather.backward(floats(upstream)));
            answer += ", \"grads\": {" + Json.quote((String) data.get("name")) + ": " + gradient + "}";
        }
        return answer + "}";
    }

    /** The kernel under test. The data is seen as [outer, length, inner]. */
    static final class Gather {
        final int outer, length, inner;
        final int[] rows, outputShape;

        Gather(int[] shape, int signedAxis, int[] indexShape, double[] indices) {
            int axis = fromEitherEnd(signedAxis, shape.length, "axis");
            int[] before = Arrays.copyOfRange(shape, 0, axis);
            int[] after = Arrays.copyOfRange(shape, axis + 1, shape.length);
            outer = product(before);
            length = shape[axis];
            inner = product(after);
            rows = Arrays.stream(indices).mapToInt(index -> fromEitherEnd((long) index, length, "index")).toArray();
            outputShape = List.of(before, indexShape, after).stream().flatMapToInt(Arrays::stream).toArray();
        }

        float[] forward(float[] data) {
            var output = new float[product(outputShape)];
            for (int at = 0; at < output.length; at++) output[at] = data[source(at)];
            return output;
        }

        float[] backward(float[] upstream) {
            var gradient = new float[outer * length * inner];
            // An index may repeat, so its shares add up.
            for (int at = 0; at < upstream.length; at++) gradient[source(at)] += upstream[at];
            return gradient;
        }

        /** Where in the data an element of the output comes from. */
        private int source(int at) {
            int line = at / inner;
            return (line / rows.length * length + rows[line % rows.length]) * inner + at % inner;
        }

        private static int fromEitherEnd(long position, int count, String what) {
            if (position < -count || position >= count) {
                throw new IllegalArgumentException(what + " " + position + " is out of range");
            }
            return (int) (position < 0 ? position + count : position);
        }

        private static int product(int[] lengths) {
            return Arrays.stream(lengths).reduce(1, Math::multiplyExact);
        }
    }

    static int[] shape(Map<String, Object> tensor) {
        return list(tensor.get("shape")).stream().mapToInt(length -> ((Double) length).intValue()).toArray();
    }

    static double[] values(Map<String, Object> tensor) {
        return list(tensor.get("data")).stream().mapToDouble(value -> value instanceof Double number ? number
                : value.equals("nan") ? Double.NaN
                : value.equals("inf") ? Double.POSITIVE_INFINITY : Double.NEGATIVE_INFINITY).toArray();
    }

    static float[] floats(Map<String, Object> tensor) {
        double[] values = values(tensor);
        var floats = new float[values.length];
        for (int at = 0; at < values.length; at++) floats[at] = (float) values[at];
        return floats;
    }

    static String tensor(int[] shape, float[] values) {
        var data = new StringJoiner(", ", "[", "]");
        // Java writes NaN, Infinity and -Infinity bare, which opdiff reads.
        for (double value : values) data.add(Double.toString(value));
        return "{\"shape\": " + Arrays.toString(shape) + ", \"data\": " + data + "}";
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> object(Object value) {
        return (Map<String, Object>) value;
    }

    static List<?> list(Object value) {
        return (List<?>) value;
    }

    /** Enough JSON for opdiff's requests. A real project would use its own library. */
    static final class Json {
        private final String text;
        private int at;

        Json(String text) {
            this.text = text;
        }

        Object value() {
            if (take("\"")) return restOfString();
            if (take("true")) return true;
            if (take("false")) return false;
            if (take("[")) {
                var items = new ArrayList<Object>();
                for (; !take("]"); take(",")) items.add(value());
                return items;
            }
            if (take("{")) {
                var fields = new HashMap<String, Object>();
                for (; !take("}"); take(",")) {
                    String name = (String) value();
                    take(":");
                    fields.put(name, value());
                }
                return fields;
            }
            int start = at;
            while ("+-.0123456789eE".indexOf(text.charAt(at)) >= 0) at++;
            return Double.parseDouble(text.substring(start, at));
        }

        private boolean take(String token) {
            while (text.charAt(at) == ' ') at++;
            boolean found = text.startsWith(token, at);
            if (found) at += token.length();
            return found;
        }

        private String restOfString() {
            var string = new StringBuilder();
            for (char next; (next = text.charAt(at++)) != '"'; string.append(next)) {
                if (next != '\\') continue;
                int escape = "\"\\/bfnrt".indexOf(text.charAt(at++));
                next = escape >= 0 ? "\"\\/\b\f\n\r\t".charAt(escape) : (char) Integer.parseInt(text, at, at += 4, 16);
            }
            return string.toString();
        }

        static String quote(String string) {
            var quoted = new StringBuilder("\"");
            for (char next : string.toCharArray()) {
                quoted.append(next < ' ' || next == '"' || next == '\\' ? "\\u%04x".formatted((int) next) : next);
            }
            return quoted + "\"";
        }
    }
}
