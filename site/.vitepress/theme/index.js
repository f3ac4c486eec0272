import { useData } from 'vitepress';
import theme from 'vitepress/theme';
import { h, onMounted, ref, watch } from 'vue';

let drawn = 0;

const Diagram = {
  props: ['code'],
  setup(props) {
    const { isDark } = useData();
    const svg = ref('');
    async function draw() {
      const { default: mermaid } = await import('mermaid');
      mermaid.initialize({ startOnLoad: false, theme: isDark.value ? 'dark' : 'neutral' });
      svg.value = (await mermaid.render(`diagram-${drawn++}`, decodeURIComponent(props.code))).svg;
    }
    onMounted(() => watch(isDark, draw, { immediate: true }));
    return () => h('div', { class: 'diagram', innerHTML: svg.value });
  },
};

export default { extends: theme, enhanceApp: ({ app }) => app.component('Diagram', Diagram) };
