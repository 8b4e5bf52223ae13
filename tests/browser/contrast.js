// The lowest contrast ratio, as WCAG defines it, of any text on the page, and that text.
(() => {
  const channels = colour => colour.match(/[\d.]+/g).map(Number);
  const luminance = colour => {
    const linear = value => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = channels(colour).map(value => linear(value / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  };
  const behind = element => {
    const colour = getComputedStyle(element).backgroundColor;
    return channels(colour)[3] === 0 ? behind(element.parentElement) : colour;
  };
  const hasText = element => [...element.childNodes].some(node => node.nodeType == Node.TEXT_NODE && node.data.trim());
  const ratios = [...document.body.querySelectorAll("*")].filter(hasText).map(element => {
    const pair = [getComputedStyle(element).color, behind(element)].map(luminance);
    return [(Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05), element.textContent];
  });
  return ratios.sort((a, b) => a[0] - b[0])[0];
})();
